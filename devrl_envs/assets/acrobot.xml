<mujoco model="DevRL Acrobot">
  <include file="common.xml"/>
  <option timestep="0.01">
    <flag constraint="disable"/>
  </option>

  <default>
    <joint axis="0 1 0"/>
    <geom type="box" pos="0 0 -0.5" size="0.0155 0.0155 0.5"/>
  </default>

  <worldbody>
    <!-- The pivot stays put, so this camera always has the whole arm in view. -->
    <camera name="follow" pos="0 -5.8 0" xyaxes="1 0 0  0 0 1"/>
    <light directional="true" pos="0 -1 3" dir="0 0.3 -1" diffuse="0.5 0.5 0.5"/>
    <geom name="ground" type="plane" pos="0 0 -2.2" size="0 0 1" material="ground"/>
    <geom name="pivot" type="sphere" pos="0 0 0" size="0.05" material="trunk"/>
    <body name="first_link">
      <joint name="first_hinge"/>
      <inertial pos="0 0 -0.5" mass="1" diaginertia="1 1 1"/>
      <geom name="first_link" material="other_limb"/>
      <body name="second_link" pos="0 0 -1">
        <joint name="second_hinge"/>
        <inertial pos="0 0 -0.5" mass="1" diaginertia="1 1 1"/>
        <geom name="second_link" material="limb"/>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="second_hinge" joint="second_hinge" gear="1.5" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
