<!-- Scenery, loot and effects. Meshes are named in kit.glb.

     Collision layers: 1 friends, 2 monsters, 4 friends' shots, 8 monsters' shots, 16 scenery,
     32 what heroes touch, 64 walls. -->
<scene>
  <meshes file="kit.glb"/>
  <extern components="Air Bag Damage Errand Flight Follows Gate Health Hero Label Monster Order Pad Page
                      Scatter Solid Sound Spin Walker"/>

  <component name="Opens"><field name="door" type="key"/><field name="pulled" type="bool"/></component>
  <component name="Bars"><field name="portal" type="key"/></component>
  <component name="Gift"><field name="gold" type="int"/><field name="hp" type="float"/></component>

  <prefab name="Thing"><Transform/><Model/><Bounds min="-1.3 0 -1.3" max="1.3 3.8 1.3"/></prefab>
  <prefab name="Glow" extends="Thing"><Model material="unlit"/></prefab>
  <prefab name="Obstacle" extends="Thing">
    <Solid fixed="true"/>
    <Collider layers="16" mask="15"><shape Sphere="1.1"/></Collider>
  </prefab>

  <prefab name="Pillar" extends="Obstacle"><Model mesh="pillar"/><Bounds min="-1.4 0 -1.4" max="1.4 10 1.4"/></prefab>
  <prefab name="Tomb" extends="Obstacle"><Model mesh="tomb"/></prefab>
  <prefab name="Well" extends="Obstacle"><Model mesh="well"/></prefab>
  <prefab name="Barrel" extends="Obstacle"><Model mesh="barrel"/><Collider><shape Sphere="0.5"/></Collider></prefab>
  <prefab name="Brazier" extends="Barrel">
    <Model mesh="brazier"/>
    <entity name="flame" prefab="Glow"><Model mesh="flame"/><Spin>7</Spin></entity>
    <entity name="glow"><Transform translation="0 2.2 0"/><Light color="#ffa050" intensity="5" range="9"/></entity>
  </prefab>
  <prefab name="Crystal" extends="Obstacle">
    <Model mesh="plinth"/>
    <entity name="light" prefab="Glow"><Model mesh="crystal"/><Spin>0.8</Spin></entity>
  </prefab>

  <prefab name="Pebble" extends="Thing"><Model mesh="pebble"/><Bounds min="-0.25 0 -0.25" max="0.25 0.25 0.25"/></prefab>
  <prefab name="Bone" extends="Pebble"><Model mesh="bone"/></prefab>
  <prefab name="Skull" extends="Pebble"><Model mesh="skull"/></prefab>
  <prefab name="Toadstool" extends="Pebble"><Model mesh="toadstool" material="unlit"/></prefab>
  <choice name="Litter">
    <option prefab="Pebble" weight="14"/><option prefab="Bone" weight="4"/>
    <option prefab="Toadstool" weight="2"/><option prefab="Skull" weight="0.5"/>
  </choice>

  <prefab name="Gate" extends="Thing">
    <Model mesh="arch"/><Bounds min="-2.5 0 -0.6" max="2.5 4.7 0.6"/>
    <Gate>Home</Gate>
    <Collider layers="32" mask="1"><shape><Box min="-1.5 0 -0.2" max="1.5 3 0.2"/></shape></Collider>
    <entity name="veil" prefab="Glow"><Model mesh="veil"/><Bounds min="-1.6 0 0" max="1.6 3.8 0"/></entity>
  </prefab>

  <prefab name="Loot" extends="Glow">
    <Spin>3</Spin>
    <Collider layers="32" mask="1"><shape Sphere="1"/></Collider>
    <Behaviour script="scripts/loot.luau"/>
  </prefab>
  <prefab name="Coin" extends="Loot"><Model mesh="coin"/><Gift gold="1"/></prefab>
  <prefab name="Jewel" extends="Coin"><Transform scale="1.6 1.6 1.6"/><Model color="#ffc0ff"/><Gift gold="10"/></prefab>
  <prefab name="Potion" extends="Loot"><Model mesh="potion"/><Gift hp="30"/></prefab>
  <choice name="Drop"><option prefab="Coin" weight="6"/><option prefab="Potion" weight="1"/></choice>

  <prefab name="Spark" extends="Glow">
    <Model mesh="spark" color="#ffe890"/><Flight life="0.15"/><Spin>12</Spin>
    <Sound from="220" to="90" seconds="0.08"/>
  </prefab>
  <prefab name="Puff" extends="Spark">
    <Transform scale="1.8 1.5 1.8"/><Model color="#ff7050"/><Flight life="0.35"/>
    <Sound from="160" to="40" seconds="0.3"/>
  </prefab>
  <prefab name="Chime"><Transform/><Flight/><Sound from="900" to="1500" seconds="0.12"/></prefab>
  <prefab name="Rumble" extends="Chime"><Sound from="70" to="45" seconds="1.2"/></prefab>
  <prefab name="Horn" extends="Chime"><Sound from="147" to="196" seconds="0.9"/></prefab>
</scene>
