"""The nominal model of the simulated rig: what its owner would write down from a ruler and a scale."""

HALF_SIZE = (0.055, 0.04, 0.03)
MASS = 0.3

MODEL: str = f"""\
<mujoco model="simulated block">
  <worldbody>
    <light pos="0 0 2" directional="true"/>
    <geom name="table" type="plane" size="0.6 0.6 0.01" rgba="0.87 0.85 0.8 1"/>
    <body name="block" pos="0 0 {HALF_SIZE[2]}">
      <freejoint name="block"/>
      <geom name="block" type="box" size="{" ".join(map(str, HALF_SIZE))}" mass="{MASS}"
            rgba="0.9 0.5 0.2 1"/>
    </body>
  </worldbody>
</mujoco>
"""
