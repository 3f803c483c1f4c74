"""`--method clash`: a network for one shape, distilled from MuJoCo and adapted to recorded impacts."""
