<mujoco model="DevRL CartPole">
  <include file="common.xml"/>
  <option timestep="0.02">
    <flag constraint="disable"/>
  </option>

  <worldbody>
    <geom name="ground" type="plane" pos="0 0 -0.4" size="0 0 1" material="ground"/>
    <geom name="rail" type="capsule" fromto="-2.4 0 0  2.4 0 0" size="0.008" material="other_limb"/>
    <body name="cart">
      <camera name="follow" mode="track" pos="0 -2.4 0.9" xyaxes="1 0 0  0 0.22 1"/>
      <light mode="track" directional="true" pos="0 -1 3" dir="0 0.3 -1" diffuse="0.5 0.5 0.5"/>
      <joint name="slider" type="slide" axis="1 0 0"/>
      <geom name="cart" type="box" size="0.049 0.049 0.049" mass="1" material="trunk"/>
      <body name="pole">
        <joint name="hinge" axis="0 1 0"/>
        <!-- A point mass: MuJoCo needs a token inertia. -->
        <inertial pos="0 0 0.5" mass="0.1" diaginertia="1e-9 1e-9 1e-9"/>
        <geom name="pole" type="box" pos="0 0 0.5" size="0.00485 0.00485 0.5" material="limb"/>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="slider" joint="slider" gear="10" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
