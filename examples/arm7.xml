<!-- A generic arm of seven joints that stands on a table at z = 0. It reaches 0.85 m from the shoulder to the
     flange, and holds a rod of 0.15 m that ends in a sphere of radius 10 mm. -->
<mujoco model="arm7">
  <compiler angle="radian"/>
  <option integrator="implicitfast"/>

  <default>
    <default class="arm7">
      <joint armature="0.1" damping="1"/>
      <geom type="capsule" density="900" contype="0" conaffinity="0" rgba="0.82 0.83 0.85 1"/>
      <position kp="4000" dampratio="1" inheritrange="1"/>
    </default>
  </default>

  <worldbody>
    <body name="base" childclass="arm7">
      <geom type="cylinder" fromto="0 0 0 0 0 0.1" size="0.075" rgba="0.25 0.27 0.3 1"/>
      <body name="turret" pos="0 0 0.1" gravcomp="1">
        <joint name="shoulder_yaw" axis="0 0 1" range="-3 3"/>
        <geom fromto="0 0 0.02 0 0 0.2" size="0.055"/>
        <body name="shoulder" pos="0 0 0.2" gravcomp="1">
          <joint name="shoulder_pitch" axis="0 1 0" range="-2 2"/>
          <geom type="cylinder" fromto="0 -0.07 0 0 0.07 0" size="0.06" rgba="0.25 0.27 0.3 1"/>
          <body name="upper_arm" gravcomp="1">
            <joint name="upper_arm_roll" axis="0 0 1" range="-2.8 2.8"/>
            <geom fromto="0 0 0.05 0 0 0.34" size="0.045"/>
            <body name="elbow" pos="0 0 0.38" gravcomp="1">
              <joint name="elbow_pitch" axis="0 1 0" range="-0.1 2.7"/>
              <geom type="cylinder" fromto="0 -0.055 0 0 0.055 0" size="0.05" rgba="0.25 0.27 0.3 1"/>
              <body name="forearm" gravcomp="1">
                <joint name="forearm_roll" axis="0 0 1" range="-2.8 2.8"/>
                <geom fromto="0 0 0.04 0 0 0.34" size="0.035"/>
                <body name="wrist" pos="0 0 0.37" gravcomp="1">
                  <joint name="wrist_pitch" axis="0 1 0" range="-2.2 2.2"/>
                  <geom type="cylinder" fromto="0 -0.045 0 0 0.045 0" size="0.04" rgba="0.25 0.27 0.3 1"/>
                  <body name="flange" pos="0 0 0.1" gravcomp="1">
                    <joint name="wrist_roll" axis="0 0 1" range="-3 3"/>
                    <geom type="cylinder" fromto="0 0 -0.07 0 0 0" size="0.03"/>
                    <geom name="rod" fromto="0 0 0 0 0 0.14" size="0.004" contype="1" conaffinity="1"/>
                    <geom name="tip" type="sphere" pos="0 0 0.15" size="0.01" contype="1" conaffinity="1"
                          rgba="0.85 0.35 0.15 1"/>
                    <site name="tool" pos="0 0 0.15" size="0.002"/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position class="arm7" name="shoulder_yaw" joint="shoulder_yaw"/>
    <position class="arm7" name="shoulder_pitch" joint="shoulder_pitch"/>
    <position class="arm7" name="upper_arm_roll" joint="upper_arm_roll"/>
    <position class="arm7" name="elbow_pitch" joint="elbow_pitch"/>
    <position class="arm7" name="forearm_roll" joint="forearm_roll"/>
    <position class="arm7" name="wrist_pitch" joint="wrist_pitch"/>
    <position class="arm7" name="wrist_roll" joint="wrist_roll"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 0.4600 0 1.8180 0 0.8636 0" ctrl="0 0.4600 0 1.8180 0 0.8636 0"/>
  </keyframe>
</mujoco>
