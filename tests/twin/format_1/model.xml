<mujoco model="MuJoCo Model">
  <compiler inertiafromgeom="false"/>

  <worldbody>
    <geom name="floor" size="1 1 0.1" type="plane"/>
    <body name="ball" pos="0 0 0.2">
      <inertial pos="0 0 0" mass="0.03351032163829113" diaginertia="5.361651462126581e-06 5.361651462126581e-06 5.361651462126581e-06"/>
      <freejoint name="ball"/>
      <geom name="ball" size="0.02"/>
    </body>
    <body name="bat" pos="1 0 0.1">
      <inertial pos="0 0 0" mass="0.03351032163829113" diaginertia="5.361651462126581e-06 5.361651462126581e-06 5.361651462126581e-06"/>
      <joint name="rail" type="slide" axis="1 0 0"/>
      <geom name="bat" size="0.02"/>
    </body>
  </worldbody>

  <contact>
    <pair geom1="floor" geom2="ball" friction="0.3 0.3"/>
  </contact>
</mujoco>
