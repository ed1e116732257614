<mujoco model="DevRL EarlyCartPole">
  <include file="common.xml"/>
  <option timestep="0.01">
    <flag constraint="disable"/>
  </option>

  <default>
    <geom type="box" density="1062"/>
  </default>

  <worldbody>
    <geom name="ground" type="plane" pos="0 0 -0.02" size="0 0 1" material="ground"/>
    <body name="cart">
      <camera name="follow" mode="track" pos="0 -0.6 0.22" xyaxes="1 0 0  0 0.22 1"/>
      <light mode="track" directional="true" pos="0 -1 3" dir="0 0.3 -1" diffuse="0.5 0.5 0.5"/>
      <joint name="slider" type="slide" axis="1 0 0"/>
      <geom name="cart" size="0.05 0.02 0.01" material="trunk"/>
      <body name="pole">
        <joint name="hinge" axis="0 1 0"/>
        <geom name="pole" pos="0 0 0.1" size="0.006666667 0.006666667 0.1" material="limb"/>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="slider" joint="slider" gear="5" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
