<mujoco model="MuJoCo Model">
  <worldbody>
    <geom name="floor" size="1 1 0.1" type="plane"/>
    <body name="ball" pos="0 0 0.2">
      <freejoint name="ball"/>
      <geom name="ball" size="0.02"/>
    </body>
    <body name="bat" pos="1 0 0.1">
      <joint name="rail" type="slide" axis="1 0 0"/>
      <geom name="bat" size="0.02"/>
    </body>
  </worldbody>
</mujoco>
