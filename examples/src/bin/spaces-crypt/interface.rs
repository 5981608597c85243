//! The HUD and the pause menu: two spaces of their own, which loading or rewinding the game does not affect.

use anyhow::Result;
use spaces_ecs::prefab::Factory;
use spaces_ecs::prelude::*;
use spaces_render::{Color, Text};
use spaces_spatial::Transform;
use spaces_spatial::glam::Vec3;

use crate::motion;
use crate::parts::{Bag, Health, Label, Order};
use crate::world::World;

/// The font size of a label before its scale is applied. At this size a letter is six units wide.
const FONT_SIZE: f32 = 10.0;
const NOTICE_SECONDS: f64 = 2.0;

/// The state that the menu's space is in while the menu is open.
#[derive(Component, PartialEq)]
struct Open;

/// The menu's line that the cursor is on.
#[derive(Component)]
struct Line(usize);

pub struct Interface {
    pub hud: Space,
    pub menu: Space,
    schedule: Schedule,
    /// The time at which the notice disappears, by the HUD's clock.
    notice_ends: f64,
}

impl Interface {
    pub fn new(factory: &Factory) -> Result<Self> {
        let (mut hud, mut menu) = (Space::new("hud"), Space::new("menu"));
        factory.spawn_scene(&mut hud, "hud.xml")?;
        factory.spawn_scene(&mut menu, "menu.xml")?;
        menu.insert_resource(Line(0));
        let schedule = Schedule::new().with(typeset).with(motion::spin).with(point.in_state(Open));
        let schedule = schedule.with((|mut line: ResMut<Line>| line.0 = 0).on_exit(Open));
        Ok(Self { hud, menu, schedule, notice_ends: 0.0 })
    }

    /// Shows a notice in the HUD for `NOTICE_SECONDS`.
    pub fn announce(&mut self, text: &str) -> Result<()> {
        self.notice_ends = self.hud.time().elapsed() + NOTICE_SECONDS;
        write(&mut self.hud, "/notice", text)
    }

    pub fn is_paused(&self) -> bool {
        self.menu.resource::<Open>().is_some()
    }

    pub fn toggle_pause(&mut self) {
        self.menu.remove_resource::<Open>().or_else(|| self.menu.insert_resource(Open));
    }

    /// Moves the menu's cursor by `down` lines, and returns the command, an `Order`, of the line that it lands on.
    pub fn choose(&mut self, down: isize) -> Result<Order> {
        let line = chosen(&mut self.menu, down)?;
        Ok(line.map_or(Ok(Order::Pause), |line| self.menu.get(line).copied())?)
    }

    /// Copies each player's state to their half of a screen that is `width` units wide.
    pub fn update(&mut self, world: &World, width: f32, seconds: f32) -> Result<()> {
        let hud = &mut self.hud;
        for (seat, side, x) in [(0, "/left", -0.25), (1, "/right", 0.25)] {
            let (place, hero) = world.hero(seat)?;
            let label = |path| {
                place.get::<Label>(place.find(path).ok()?).ok().map(|component| &*component.text)
            };
            let gold = place.get::<Bag>(place.find_from(hero, "bag")?)?.gold;
            for (part, text) in [
                ("place", place.name()),
                ("goal", label("/goal").unwrap_or_default()),
                ("wave", label("/nest").unwrap_or_default()),
                ("gold", &format!("{gold} gold")),
            ] {
                write(hud, &format!("{side}/{part}"), text)?;
            }
            let Health { hp, max } = place.get(hero)?;
            let (panel, bar) = (hud.find(side)?, hud.find(&format!("{side}/health"))?);
            hud.get_mut::<Transform>(panel)?.translation.x = x * width;
            hud.get_mut::<Transform>(bar)?.scale.x = (hp / max).max(0.0);
        }
        if hud.time().elapsed() > self.notice_ends {
            write(hud, "/notice", "")?;
        }
        self.schedule.run([hud, &mut self.menu], seconds)?;
        Ok(())
    }
}

fn chosen(menu: &mut Space, down: isize) -> Result<Option<Entity>> {
    let lines = menu.children(menu.find("/choices")?)?.to_vec();
    let Line(line) = menu.resource_mut().expect("the menu has one");
    *line = (*line as isize + down).rem_euclid(lines.len().max(1) as isize) as usize;
    Ok(lines.get(*line).copied())
}

fn point(menu: &mut Space) -> Result<()> {
    let Some(line) = chosen(menu, 0)? else { return Ok(()) };
    let at = Transform::from_translation(menu.get::<Transform>(line)?.translation);
    Ok(menu.insert(menu.find("/cursor")?, at)?)
}

/// Sets a label's text. If the text is the same, the label is not marked as changed.
fn write(space: &mut Space, path: &str, text: &str) -> Result<()> {
    let label = space.find(path)?;
    if space.get::<Label>(label)?.text != text {
        space.get_mut::<Label>(label)?.text = text.into();
    }
    Ok(())
}

/// Gives each changed label two children: its text and a drop shadow.
fn typeset(
    labels: Query<(Entity, &Label, Option<&Children>), Changed<Label>>,
    mut commands: Commands,
) {
    for (entity, label, old) in &labels {
        old.iter().flat_map(|children| children.iter()).for_each(|&child| commands.despawn(child));
        for (offset, color) in
            [(Vec3::new(0.45, -0.45, -0.5), Color::hex(0x101018)), (Vec3::ZERO, label.color)]
        {
            let mut text = Text::new(&*label.text, FONT_SIZE);
            text.color = color;
            let child = commands.spawn((Transform::from_translation(offset), text));
            commands.set_parent(child, entity);
        }
    }
}
