<scene>
  <include file="creatures.xml"/>

  <entity name="level"><Level file="town.glb"/></entity>
  <entity name="air"><Air sun="#f0d8b0" sky="#98a4c0" fog="#b4cce4" sight="30 190"/></entity>
  <entity name="goal"><Label text="Walk into the green gate"/></entity>
  <entity name="arrival"><Transform translation="0 0 4"/></entity>
  <entity name="gate" prefab="Gate"><Transform translation="0 0 -11"/><Gate>Crypt</Gate><Errand/></entity>
</scene>
