<mujoco model="DevRL EarlyAcrobot">
  <include file="common.xml"/>
  <option timestep="0.01" integrator="implicitfast">
    <flag constraint="disable"/>
  </option>

  <default>
    <joint axis="0 1 0"/>
    <geom type="box" pos="0 0 -0.15" size="0.01 0.01 0.15" density="1062"/>
  </default>

  <worldbody>
    <camera name="follow" pos="0 -1.75 0" xyaxes="1 0 0  0 0 1"/>
    <light directional="true" pos="0 -1 3" dir="0 0.3 -1" diffuse="0.5 0.5 0.5"/>
    <geom name="ground" type="plane" pos="0 0 -0.66" size="0 0 1" material="ground"/>
    <body name="first_link">
      <!-- Cubic damping, fitted to what ODE's integrator loses. Without it, random actions succeed ten times too often. -->
      <joint name="first_hinge" damping="0 0 4e-5"/>
      <geom name="first_link" material="other_limb"/>
      <body name="second_link" pos="0 0 -0.3">
        <joint name="second_hinge"/>
        <geom name="second_link" material="limb"/>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="second_hinge" joint="second_hinge" gear="0.125" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
