<!-- Heroes, monsters and what they throw. -->
<scene>
  <include file="things.xml"/>

  <component name="Knight"/>
  <component name="Brain">
    <field name="hunts" type="string" default="Hero"/>
    <field name="sight" type="float" default="100"/>
    <field name="weapon" type="string" default="Claw"/>
    <field name="range" type="float" default="1.8"/>
    <field name="reload" type="float" default="1"/>
    <field name="drops" type="string"/>
    <field name="ready" type="float"/>
  </component>

  <prefab name="Bolt" extends="Glow">
    <Model mesh="bolt" color="#90e8ff"/><Flight speed="24" life="0.9"/><Damage>10</Damage>
    <Collider layers="4" mask="18"><shape Sphere="0.35"/></Collider><Swept/>
    <Sound from="1100" to="400" seconds="0.1"/>
  </prefab>
  <prefab name="Ember" extends="Bolt"><Model color="#ffa040"/><Damage>4</Damage><Sound from="700"/></prefab>
  <prefab name="Slash" extends="Bolt"><Model color="#ffffff"/><Flight speed="10" life="0.2"/></prefab>
  <prefab name="Claw" extends="Slash">
    <Model color="#ff5040"/><Damage>8</Damage><Collider layers="8" mask="17"/><Sound from="300" to="150"/>
  </prefab>
  <prefab name="Bite" extends="Claw"><Damage>3</Damage></prefab>
  <prefab name="Club" extends="Claw"><Flight life="0.3"/><Damage>25</Damage></prefab>
  <prefab name="Hex" extends="Claw"><Model color="#e070ff"/><Flight speed="8" life="2.5"/></prefab>

  <prefab name="Creature" extends="Thing">
    <Walker speed="3" keep="1.3"/><Brain/><Behaviour script="scripts/creature.luau"/>
  </prefab>
  <prefab name="Ghoul" extends="Creature">
    <Model mesh="creatures/ghoul.glb#character"/><Animator file="creatures/ghoul.glb"/>
    <Monster/><Solid/><Health hp="30" max="30"/><Brain drops="Drop"/>
    <Collider layers="2" mask="23"><shape Sphere="0.55"/></Collider>
  </prefab>
  <prefab name="Rat" extends="Ghoul">
    <Model mesh="creatures/rat.glb#character"/><Animator file="creatures/rat.glb"/>
    <Health hp="10" max="10"/><Walker speed="4.5"/><Brain weapon="Bite"/>
  </prefab>
  <prefab name="Wraith" extends="Ghoul">
    <Model mesh="creatures/wraith.glb#character"/><Animator file="creatures/wraith.glb"/>
    <Walker keep="8"/><Brain weapon="Hex" range="12" reload="2.5"/>
  </prefab>
  <prefab name="Ogre" extends="Ghoul">
    <Model mesh="creatures/ogre.glb#character"/><Animator file="creatures/ogre.glb"/>
    <Health hp="200" max="200"/><Walker speed="2.2" keep="2"/>
    <Brain weapon="Club" range="3" reload="1.6" drops="Jewel"/><Collider><shape Sphere="1"/></Collider>
  </prefab>
  <choice name="Horde">
    <option prefab="Rat" weight="3"/><option prefab="Ghoul" weight="3"/><option prefab="Wraith" weight="1"/>
  </choice>

  <prefab name="Raider" extends="Ghoul"><Brain hunts="Knight" drops=""/></prefab>
  <prefab name="Knight" extends="Creature">
    <Model mesh="creatures/knight.glb#character"/><Animator file="creatures/knight.glb"/>
    <Knight/><Solid/><Health hp="30" max="30"/><Brain hunts="Monster" weapon="Slash"/>
    <Collider layers="1" mask="11"><shape Sphere="0.55"/></Collider>
  </prefab>

  <!-- A party has no place of its own. It is what goes through a gate. -->
  <prefab name="BlueParty">
    <entity name="hero" prefab="Thing">
      <Model mesh="creatures/blue-wizard.glb#character"/><Animator file="creatures/blue-wizard.glb"/>
      <Solid/><Health hp="100" max="100"/><SpawnBlocker/><Pad/>
      <Hero speed="7" turning="2.8" weapon="Bolt" reload="0.25"/>
      <Collider layers="1" mask="58"><shape Sphere="0.5"/></Collider>
      <entity name="bag" prefab="Thing">
        <Model mesh="bag"/><Bag/><Socket joint="Chest"><offset translation="0 -0.9 0"/></Socket>
      </entity>
    </entity>
    <entity name="pet" prefab="Creature">
      <Model mesh="creatures/fox.glb#character"/><Animator file="creatures/fox.glb"/>
      <Walker speed="7.5" keep="2"/>
      <Brain hunts="Monster" sight="7" weapon="Ember" range="7"/>
      <Follows leader="../hero"/>
    </entity>
  </prefab>
  <prefab name="RedParty" extends="BlueParty">
    <entity name="hero">
      <Model mesh="creatures/red-wizard.glb#character"/><Animator file="creatures/red-wizard.glb"/>
    </entity>
  </prefab>
</scene>
