<!-- A body's `user` number is its rotor inertia in kg·m², which the loader adds about all three axes. -->
<mujoco model="DevRL HalfCheetah">
  <include file="common.xml"/>
  <compiler angle="radian"/>
  <option timestep="0.01"/>

  <default>
    <!-- Contacts and joint limits are as stiff as the physics step allows: a time constant of two steps. -->
    <joint axis="0 1 0" solreflimit="0.02 1" solimplimit="0.99 0.999 0.001"/>
    <!-- Friction is sliding, spinning, rolling. The links collide with the ground only. -->
    <geom type="capsule" density="660.9" contype="1" conaffinity="0" condim="6" friction="0.4 0 0.1"
          solref="0.02 1" solimp="0.99 0.999 0.001"/>
    <motor ctrlrange="-1 1"/>
  </default>

  <worldbody>
    <geom name="ground" type="plane" size="0 0 1" contype="0" conaffinity="1" material="ground"/>
    <body name="torso" pos="0 0 0.7" user="0.1">
      <camera name="follow" mode="trackcom" pos="0 -3 0.5" xyaxes="1 0 0  0 0.22 1"/>
      <light mode="trackcom" directional="true" pos="0 -1 3" dir="0 0.3 -1" diffuse="0.5 0.5 0.5"/>
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="z" type="slide" axis="0 0 1" ref="0.7"/>
      <joint name="pitch"/>
      <geom name="spine" zaxis="1 0 0" size="0.046 0.5" material="trunk"/>
      <geom name="head" pos="0.6 0 0.1" zaxis="0.7643 0 0.6448" size="0.046 0.15" material="trunk"/>

      <body name="back_thigh" pos="-0.5 0 0" user="0.1">
        <joint name="back_hip" range="-0.52 1.05"/>
        <geom name="back_thigh" pos="0.1 0 -0.13" zaxis="0.6119 0 -0.7910" size="0.046 0.145" material="limb"/>
        <body name="back_shin" pos="0.16 0 -0.25" user="0.1">
          <joint name="back_knee" range="-0.785 0.785"/>
          <geom name="back_shin" pos="-0.14 0 -0.07" zaxis="0.8964 0 0.4432" size="0.046 0.15" material="limb"/>
          <body name="back_foot" pos="-0.28 0 -0.14" user="0.1">
            <joint name="back_ankle" range="-0.4 0.785"/>
            <geom name="back_foot" pos="0.03 0 -0.097" zaxis="-0.2667 0 0.9638" size="0.046 0.094" material="limb"/>
          </body>
        </body>
      </body>

      <body name="front_thigh" pos="0.5 0 0" user="0.1">
        <joint name="front_hip" range="-1 0.7"/>
        <geom name="front_thigh" pos="-0.07 0 -0.12" zaxis="0.4969 0 0.8678" size="0.046 0.133" material="other_limb"/>
        <body name="front_shin" pos="-0.14 0 -0.24" user="0.1">
          <joint name="front_knee" range="-1.2 0.87"/>
          <geom name="front_shin" pos="0.065 0 -0.09" zaxis="-0.5646 0 0.8253" size="0.046 0.106" material="other_limb"/>
          <body name="front_foot" pos="0.13 0 -0.18" user="0.1">
            <joint name="front_ankle" range="-0.5 0.5"/>
            <geom name="front_foot" pos="0.045 0 -0.07" zaxis="-0.5646 0 0.8253" size="0.046 0.07" material="other_limb"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="back_hip" joint="back_hip" gear="120"/>
    <motor name="back_knee" joint="back_knee" gear="90"/>
    <motor name="back_ankle" joint="back_ankle" gear="60"/>
    <motor name="front_hip" joint="front_hip" gear="90"/>
    <motor name="front_knee" joint="front_knee" gear="60"/>
    <motor name="front_ankle" joint="front_ankle" gear="30"/>
  </actuator>

  <sensor>
    <!-- One sample for each physics step of a decision. -->
    <contact name="head_contacts" geom1="head" geom2="ground" data="found" nsample="5"/>
  </sensor>
</mujoco>
