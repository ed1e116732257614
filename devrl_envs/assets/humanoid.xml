<!-- A body's `user` number is its rotor inertia in kg·m², which the loader adds about all three axes.
     HumanoidEnv's arguments replace the masses of forearms and hands, and the hips' gears. -->
<mujoco model="DevRL Humanoid">
  <include file="common.xml"/>
  <compiler angle="degree"/>
  <option timestep="0.003"/>

  <default>
    <!-- Contacts and joint limits are as stiff as the physics step allows: a time constant of two steps. -->
    <joint solreflimit="0.006 1" solimplimit="0.99 0.999 0.001"/>
    <!-- Between links there is no friction. -->
    <geom type="capsule" condim="1" solref="0.006 1" solimp="0.99 0.999 0.001" material="trunk"/>
    <motor ctrlrange="-1 1"/>
  </default>

  <worldbody>
    <!-- Its priority gives every contact with the ground this friction: sliding, spinning, rolling. -->
    <geom name="ground" type="plane" size="0 0 1" priority="1" condim="6" friction="1 0 0.1" material="ground"/>
    <body name="torso" pos="0 0 1.4" user="0">
      <camera name="follow" mode="trackcom" pos="1.2 -3 0.1" xyaxes="1 0.4 0  -0.08 0.2 1"/>
      <light mode="trackcom" directional="true" pos="0 -1 3" dir="0 0.3 -1" diffuse="0.5 0.5 0.5"/>
      <freejoint name="root"/>
      <geom name="thorax" fromto="0 -0.07 0  0 0.07 0" size="0.07" mass="2.853"/>
      <geom name="head" type="sphere" pos="0 0 0.19" size="0.09" mass="3.355"/>
      <geom name="lower_thorax" fromto="-0.01 -0.06 -0.12  -0.01 0.06 -0.12" size="0.06" mass="2.114"/>

      <body name="abdomen" pos="-0.01 0 -0.195" user="0.02">
        <joint name="abdomen_twist" axis="0 0 1" range="-45 45"/>
        <joint name="abdomen_bend" axis="0 1 0" range="-75 30"/>
        <geom name="abdomen" fromto="0 -0.06 -0.065  0 0.06 -0.065" size="0.06" mass="2.036"/>
        <body name="pelvis" pos="0 0 -0.13" user="0.02">
          <joint name="pelvis_tilt" axis="1 0 0" range="-35 35"/>
          <geom name="pelvis" fromto="-0.02 -0.07 -0.1  -0.02 0.07 -0.1" size="0.09" mass="5.853"/>

          <body name="right_thigh" pos="0 -0.1 -0.14" user="0.01">
            <joint name="right_hip_flexion" axis="0 1 0" range="-110 20"/>
            <joint name="right_hip_twist" axis="0 0 1" range="-60 35"/>
            <joint name="right_hip_abduction" axis="1 0 0" range="-25 5"/>
            <geom name="right_thigh" fromto="0 0 0  0 0.01 -0.34" size="0.06" mass="4.526" material="limb"/>
            <body name="right_shin" pos="0 0.01 -0.383" user="0.006">
              <joint name="right_knee" axis="0 -1 0" range="-160 -2"/>
              <geom name="right_shin" fromto="0 0 -0.02  0 0 -0.32" size="0.049" mass="2.632" material="limb"/>
              <geom name="right_foot" type="sphere" pos="0 0 -0.37" size="0.075" mass="1.767" material="limb"/>
            </body>
          </body>

          <body name="left_thigh" pos="0 0.1 -0.14" user="0.01">
            <joint name="left_hip_flexion" axis="0 1 0" range="-110 20"/>
            <joint name="left_hip_twist" axis="0 0 -1" range="-60 35"/>
            <joint name="left_hip_abduction" axis="-1 0 0" range="-25 5"/>
            <geom name="left_thigh" fromto="0 0 0  0 -0.01 -0.34" size="0.06" mass="4.526" material="other_limb"/>
            <body name="left_shin" pos="0 -0.01 -0.383" user="0.006">
              <joint name="left_knee" axis="0 -1 0" range="-160 -2"/>
              <geom name="left_shin" fromto="0 0 -0.02  0 0 -0.32" size="0.049" mass="2.632" material="other_limb"/>
              <geom name="left_foot" type="sphere" pos="0 0 -0.37" size="0.075" mass="1.767" material="other_limb"/>
            </body>
          </body>
        </body>
      </body>

      <body name="right_upper_arm" pos="0 -0.17 0.06" user="0.0068">
        <joint name="right_shoulder_1" axis="2 1 1" range="-85 85"/>
        <joint name="right_shoulder_2" axis="0 -1 1" range="-85 85"/>
        <geom name="right_upper_arm" fromto="0 0 0  0.16 -0.16 -0.16" size="0.04" mass="1.594" material="limb"/>
        <body name="right_forearm" pos="0.18 -0.18 -0.18" user="0.0028">
          <joint name="right_elbow" axis="0 -1 1" range="-90 50"/>
          <geom name="right_forearm" fromto="0.01 0.01 0.01  0.17 0.17 0.17" size="0.031" mass="0.937" material="limb"/>
          <geom name="right_hand" type="sphere" pos="0.16 0.16 0.18" size="0.04" mass="0.261" material="limb"/>
        </body>
      </body>

      <body name="left_upper_arm" pos="0 0.17 0.06" user="0.0068">
        <joint name="left_shoulder_1" axis="2 -1 1" range="-85 85"/>
        <joint name="left_shoulder_2" axis="0 1 1" range="-85 85"/>
        <geom name="left_upper_arm" fromto="0 0 0  0.16 0.16 -0.16" size="0.04" mass="1.594" material="other_limb"/>
        <body name="left_forearm" pos="0.18 0.18 -0.18" user="0.0028">
          <joint name="left_elbow" axis="0 -1 -1" range="-90 50"/>
          <geom name="left_forearm" fromto="0.01 -0.01 0.01  0.17 -0.17 0.17" size="0.031" mass="0.937" material="other_limb"/>
          <geom name="left_hand" type="sphere" pos="0.16 -0.16 0.18" size="0.04" mass="0.261" material="other_limb"/>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="abdomen_twist" joint="abdomen_twist" gear="40"/>
    <motor name="abdomen_bend" joint="abdomen_bend" gear="40"/>
    <motor name="pelvis_tilt" joint="pelvis_tilt" gear="40"/>
    <motor name="right_hip_flexion" joint="right_hip_flexion" gear="120"/>
    <motor name="right_hip_twist" joint="right_hip_twist" gear="40"/>
    <motor name="right_hip_abduction" joint="right_hip_abduction" gear="40"/>
    <motor name="right_knee" joint="right_knee" gear="80"/>
    <motor name="left_hip_flexion" joint="left_hip_flexion" gear="120"/>
    <motor name="left_hip_twist" joint="left_hip_twist" gear="40"/>
    <motor name="left_hip_abduction" joint="left_hip_abduction" gear="40"/>
    <motor name="left_knee" joint="left_knee" gear="80"/>
    <motor name="right_shoulder_1" joint="right_shoulder_1" gear="10"/>
    <motor name="right_shoulder_2" joint="right_shoulder_2" gear="10"/>
    <motor name="right_elbow" joint="right_elbow" gear="10"/>
    <motor name="left_shoulder_1" joint="left_shoulder_1" gear="10"/>
    <motor name="left_shoulder_2" joint="left_shoulder_2" gear="10"/>
    <motor name="left_elbow" joint="left_elbow" gear="10"/>
  </actuator>
</mujoco>
