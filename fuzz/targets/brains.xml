<scene>
  <component name="Hunts">
    <field name="prey" type="entity"/>
    <field name="hunger" type="float" default="1e-1"/>
  </component>
  <prefab name="Rat">
    <Brain mood="Calm" home="/nest" pair="-3 é">
      <route><item>1 2 3</item><item>4, 5, 6</item></route>
      <loot fur="1"/>
    </Brain>
    <entity name="tail"><Mood><Says>eek</Says></Mood></entity>
  </prefab>
  <prefab name="Pirate" extends="Rat">
    <Brain>
      <mood><Fleeing speed="2"/></mood>
      <loot><item key="milk tooth" value="1"/></loot>
      <home><none/></home>
    </Brain>
    <Hunts/>
  </prefab>
  <choice name="Vermin"><option prefab="Rat" weight="3"/><option prefab="Pirate"/></choice>
  <entity name="nest" prefab="Pirate">
    <Transform translation="4 0 -2"/>
    <Bounds min="0 0 0" max="1 1 1"/>
    <entity name="tail" prefab="Rat"/>
  </entity>
</scene>
