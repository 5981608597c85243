<?xml version="1.0" encoding="UTF-8"?>
<scene>
  <include file="../harbour.xml"/>
  <prefab name="Pirate" extends="Sailor">
    <Stamina points="1000" wanted="true"/>
    <entity name="belt"><Tool weight="4"/></entity>
    <entity name="boot"><Tool label="dagger"/></entity>
  </prefab>
  <prefab name="Sailor">
    <Stamina/>
    <entity name="belt"><Tool grip="0, 0, 1.5"/></entity>
  </prefab>

  <component name="Stamina">
    <field name="points" type="int" default="10"/>
    <field name="rest" type="float" default="0.5"/>
    <field name="wanted" type="bool" default="false"/>
  </component>
  <component name="Tool">
    <field name="label" type="string" default="knife"/>
    <field name="weight" type="int" default="1"/>
    <field name="grip" type="vec3" default="0 0 1"/>
  </component>
</scene>
