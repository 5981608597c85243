<?xml version="1.0" encoding="UTF-8"?>
<scene>
  <include file="rooms/crew.xml"/>
  <component name="Moors"><field name="to" type="key"/></component>

  <prefab name="Berth">
    <entity name="rope"><Moors to="../post"/></entity>
    <entity name="post"/>
  </prefab>

  <entity name="north" prefab="Berth"/>
  <entity name="south" prefab="Berth">
    <entity name="captain" prefab="Pirate">
      <Transform translation="4 0 -2"/>
      <Stamina rest="2"/>
      <entity name="belt"><Tool label="Sabre &quot;Ærø&quot;"/></entity>
    </entity>
  </entity>
  <entity name="buoy"><Moors to="/reef/anchor"/></entity>
</scene>
