//! The point and spot lights of a level's nodes.

use std::f32::consts::{FRAC_PI_4, PI};

use super::extensions::{index, number, numbers};
use super::nodes::Node;
use super::source::Source;
use crate::{color::Color, lighting::Light};

/// A light with no range of its own ends at the distance where its intensity falls to this value.
const FAINT: f32 = 0.002;

pub(super) fn read(source: &Source<'_>, node: &Node) -> Option<Light> {
    const NAME: &str = "KHR_lights_punctual";
    if !node.is_visible {
        return None;
    }
    let extended = &source.document.extended;
    let which = index::<()>(&extended.nodes[node.index].extensions[NAME]["light"])?;
    let json = &extended.extensions[NAME]["lights"][which.value()];
    let [red, green, blue] = numbers(&json["color"], [1.0; 3]);
    // In glTF's units, π lux render a white matt surface as pure white, which is an intensity of 1
    // here.
    let intensity = number(&json["intensity"], 1.0) / PI;
    let range = number(&json["range"], (intensity / FAINT).sqrt());
    let light = Light::point(Color::from_linear([red, green, blue, 1.0]), intensity, range);
    match json["type"].as_str() {
        Some("point") => Some(light),
        Some("spot") => {
            let spot = &json["spot"];
            Some(light.with_cone(
                number(&spot["innerConeAngle"], 0.0),
                number(&spot["outerConeAngle"], FRAC_PI_4),
            ))
        }
        kind => {
            let cause = if kind == Some("directional") {
                "a view has a sun of its own"
            } else {
                "its type is unknown"
            };
            source.warn(format_args!(
                "the {} light {:?} is left out: {cause}",
                kind.unwrap_or("missing"),
                node.label
            ));
            None
        }
    }
}
