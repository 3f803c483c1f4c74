from carom.cli import main

main()
