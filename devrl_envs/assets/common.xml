<!-- The solver settings and the scenery of all bodies. -->
<mujoco>
  <!-- With no damping, this semi-implicit Euler takes the same steps as `implicitfast`, for less work. -->
  <option gravity="0 0 -9.81" integrator="Euler" cone="pyramidal">
    <!-- A diverged state must stay as it is, to be reported. Islands and the midphase only cost time on one small body. -->
    <flag autoreset="disable" island="disable" midphase="disable"/>
  </option>

  <visual>
    <headlight ambient="0.45 0.45 0.45" diffuse="0.3 0.3 0.3" specular="0 0 0"/>
    <rgba haze="0.85 0.9 0.95 1"/>
    <quality shadowsize="2048"/>
  </visual>

  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.55 0.7 0.9" rgb2="1 1 1" width="32" height="192"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1="0.42 0.48 0.52" rgb2="0.6 0.66 0.68" width="128" height="128"/>
    <!-- Large tiles: small ones would seem to stand still or run backwards at a gallop. -->
    <material name="ground" texture="tiles" texuniform="true" texrepeat="1 1" specular="0"/>
    <material name="trunk" rgba="0.9 0.6 0.25 1"/>
    <material name="limb" rgba="0.75 0.3 0.2 1"/>
    <material name="other_limb" rgba="0.2 0.4 0.65 1"/>
  </asset>
</mujoco>
