//! The ways in which a scene file may write a [`Transform`].
//!
//! Before a `Transform` is deserialised, `transform` rewrites the convenient forms (`position`, a single number for
//! `scale`, Euler angles, an axis and an angle, `look_at`) as the type's own fields. A `Written` holds the fields that
//! the file gave, those inherited from a prefab, and any warnings.

use std::f32::consts::{FRAC_PI_4, TAU};

use glam::{EulerRot, Quat, Vec3, Vec4};
use spaces_ecs::{Value, ValueError, Written};

use super::transform::Transform;

pub(super) fn transform(written: &mut Written<'_>) -> Result<(), String> {
    if written.fields.field("translation").is_none()
        && let Some(position) = written.remove("position")
    {
        written.set("translation", position);
    }
    if let Some(size) = written.fields.field("scale").and_then(|scale| scale.to::<f32>().ok()) {
        written.set("scale", [size; 3]);
    }
    let mut turns = Vec::from_iter(turn(written)?);
    for name in ["look_at", "lookAt", "target"] {
        if let Some(target) = vector(written, name)? {
            turns.push(look_at(written, target)?);
        }
    }
    match written.fields.field("rotation").cloned() {
        None => {}
        Some(value) if !turns.is_empty() && value != Value::None => turns.push(Quat::IDENTITY),
        Some(value) => {
            turns.extend(rotation(value, written).map_err(|cause| format!("rotation: {cause}"))?)
        }
    }
    match turns[..] {
        [] => {}
        [turn] => written.set("rotation", turn.to_array()),
        _ => return Err("the rotation is given in more than one way".into()),
    }
    Ok(())
}

/// Reads the field `rotation`. Returns `None` if it is a quaternion or cannot be understood, which leaves it to the
/// type's own deserialiser.
fn rotation(value: Value, outer: &mut Written<'_>) -> Result<Option<Quat>, String> {
    if value.field("w").is_some() || value.to::<Vec4>().is_ok() {
        outer.warnings.extend(quaternion_slip(&value, outer.inherited));
        return Ok(None);
    }
    if value.to::<f32>().is_ok() {
        return Err("one angle needs an axis: write rotation=\"0 90 0\" or yaw=\"90\"".into());
    }
    let is_angles = value.fields().iter().all(|(name, _)| ["x", "y", "z"].contains(&&**name));
    if is_angles {
        return Ok(angles(&value).ok().map(|angles| euler(angles, outer)));
    }
    let mut inner = Written::new(value, &Value::None);
    if inner.fields.field("axis").is_none() {
        let axis = ["x", "y", "z"].map(|name| inner.remove(name).map(|value| (name, value)));
        if axis.iter().any(Option::is_some) {
            inner.set("axis", Value::from_fields(axis.into_iter().flatten()));
        }
    }
    let turn = turn(&mut inner)?;
    outer.warnings.append(&mut inner.warnings);
    match inner.fields.fields() {
        [] => Ok(turn),
        [(name, _), ..] => Err(format!(
            "no field {name:?}; give x, y and z in degrees, yaw, pitch and roll, or axis and angle"
        )),
    }
}

/// A warning for four numbers that are clearly not meant as a quaternion.
fn quaternion_slip(value: &Value, inherited: &Value) -> Option<String> {
    let base = inherited.field("rotation").and_then(|value| value.to().ok()).unwrap_or(Vec4::W);
    let Ok(numbers) = without_unit(value).to::<Vec4>().or_else(|_| {
        let axis = |name, base| value.field(name).map_or(Ok(base), Value::to::<f32>);
        Ok::<_, ValueError>(Vec4::new(
            axis("x", base.x)?,
            axis("y", base.y)?,
            axis("z", base.z)?,
            axis("w", base.w)?,
        ))
    }) else {
        return None;
    };
    let advice = match numbers.to_array() {
        [0.0, 0.0, 0.0, 0.0] => "for no rotation, write \"0 0 0 1\" or leave it out".into(),
        _ if numbers.abs().max_element() <= 1.5 => return None,
        [x, y, z, w] if w.abs() > 1.5 => {
            format!("for an axis and an angle, write axis=\"{x} {y} {z}\" angle=\"{w}\"")
        }
        _ => "for degrees, write three numbers, or axis=\"0 1 0\" angle=\"90\"".into(),
    };
    Some(format!("rotation: four numbers are a quaternion, of length 1; {advice}"))
}

/// Removes the fields of `written` that describe a rotation, and returns that rotation. They may give an axis with an
/// angle, or three Euler angles.
fn turn(written: &mut Written<'_>) -> Result<Option<Quat>, String> {
    if let Some(axis) = vector(written, "axis")? {
        let axis = axis.try_normalize().ok_or("axis: it has no direction")?;
        let given = ["angle", "degrees"].into_iter().find_map(|name| written.remove(name));
        let angle = match (given, written.take::<f32>("radians")?) {
            (Some(given), None) => {
                let angle = degrees(&given).map_err(|cause| format!("angle: {cause}"))?;
                if looks_like_radians(angle) {
                    written.warnings.push(format!(
                        "angle: {angle} is taken as degrees; for radians, write radians=\"{angle}\""
                    ));
                }
                angle.to_radians()
            }
            (None, Some(radians)) => {
                if radians.abs() > 2.0 * TAU {
                    written.warnings.push(format!(
                        "radians: {radians} is many turns; for degrees, write angle=\"{radians}\""
                    ));
                }
                radians
            }
            _ => return Err("an axis needs one angle, such as angle=\"90\"".into()),
        };
        return Ok(Some(Quat::from_axis_angle(axis, angle)));
    }
    if let Some(given) = ["euler", "degrees"].into_iter().find_map(|name| written.remove(name)) {
        return angles(&given).map(|angles| Some(euler(angles, written)));
    }
    let given = ["pitch", "yaw", "roll"].map(|name| written.remove(name));
    if given.iter().all(Option::is_none) {
        return Ok(None);
    }
    let [x, y, z] = given.map(|angle| angle.as_ref().map_or(Ok(0.0), degrees));
    Ok(Some(euler(Vec3::new(x?, y?, z?), written)))
}

fn look_at(written: &mut Written<'_>, target: Vec3) -> Result<Quat, String> {
    let inherited = written.inherited.field("translation").and_then(|value| value.to().ok());
    let given = written.fields.field("translation");
    let from = given.map_or(Ok(inherited.unwrap_or_default()), |value| {
        over(value, inherited.unwrap_or_default())
    });
    // A translation that cannot be read is reported separately.
    let Ok(from) = from else { return Ok(Quat::IDENTITY) };
    if from == target {
        return Err("it cannot look at its own position".into());
    }
    // When looking straight down, the top of the view is towards -Z, as it would be from a position slightly
    // towards +Z.
    let is_vertical = from.with_y(0.0) == target.with_y(0.0);
    let usual = if is_vertical { Vec3::Z * (target.y - from.y).signum() } else { Vec3::Y };
    let up = vector(written, "up")?.unwrap_or(usual);
    Ok(Transform::from_translation(from).looking_at(target, up).rotation)
}

/// The rotation by these degrees about X, Y and Z. Roll (Z) is applied first, then pitch (X), and then yaw (Y).
fn euler(degrees: Vec3, written: &mut Written<'_>) -> Quat {
    if let Some(angle) = degrees.to_array().into_iter().find(|&angle| looks_like_radians(angle)) {
        let meant = angle.to_degrees().round();
        written.warnings.push(format!(
            "the angle {angle} is taken as degrees; if it is in radians, write {meant}"
        ));
    }
    let Vec3 { x, y, z } = degrees.map(f32::to_radians);
    Quat::from_euler(EulerRot::YXZ, y, x, z)
}

/// Whether the angle is close to a multiple of π/4, up to a whole turn, which suggests that it was meant in radians.
fn looks_like_radians(angle: f32) -> bool {
    let eighths = angle / FRAC_PI_4;
    (0.9..8.1).contains(&eighths.abs())
        && (eighths - eighths.round()).abs() < 0.005
        && angle.fract().abs() != 0.5
}

fn degrees(value: &Value) -> Result<f32, String> {
    without_unit(value).to().map_err(|error| error.to_string())
}

fn angles(value: &Value) -> Result<Vec3, String> {
    over(&without_unit(value), Vec3::ZERO)
}

/// Strips a degree suffix. Elsewhere `90deg` is converted to radians, but here the number is wanted in degrees.
fn without_unit(value: &Value) -> Value {
    let mut value = value.clone();
    value.visit_mut(|part| {
        if let Value::Text(text) = part {
            *text = text.replace("degrees", "").replace("deg", "").replace('°', "");
        }
    });
    value
}

fn vector(written: &mut Written<'_>, name: &str) -> Result<Option<Vec3>, String> {
    let vector = written.remove(name).map(|value| {
        match value.to::<String>().map(|text| text.trim().to_lowercase()).as_deref() {
            Ok("x") => Ok(Vec3::X),
            Ok("y") => Ok(Vec3::Y),
            Ok("z") => Ok(Vec3::Z),
            _ => over(&value, Vec3::ZERO),
        }
    });
    vector.transpose().map_err(|cause| format!("{name}: {cause}"))
}

/// Reads a vector, taking any component that the value leaves out from `base`.
fn over(value: &Value, base: Vec3) -> Result<Vec3, String> {
    let mut value = value.clone();
    for (axis, number) in ["x", "y", "z"].into_iter().zip(base.to_array()) {
        if value.field(axis).is_none()
            && let Value::Struct(fields) = &mut value
        {
            fields.push((axis.into(), number.into()));
        }
    }
    value.to().map_err(|error| error.to_string())
}
