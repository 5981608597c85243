// Colliders, their contacts, and casts against them. It needs the layer `spatial`.
#ifndef SPACES_COLLISIONS_HPP
#define SPACES_COLLISIONS_HPP

#include "core.hpp"

namespace spaces {

/// The components that `set_collider` and `set_swept` insert. They have no struct, but can be removed and used in
/// filters.
struct collider;
struct swept;
template <> inline constexpr sp_type type_of<collider> = SP_TYPE_COLLIDER;
template <> inline constexpr sp_type type_of<swept> = SP_TYPE_SWEPT;

inline sp_solid box(sp_box bounds) { return {SP_SOLID_BOX, 0, 0, bounds}; }
inline sp_solid sphere(float radius) { return {SP_SOLID_SPHERE, radius, 0, {}}; }
inline sp_solid capsule(float radius, float length) { return {SP_SOLID_CAPSULE, radius, length, {}}; }

inline void set_collider(space_ref space, entity target, sp_solid shape, uint32_t layers = 1, uint32_t ignored_layers = 0) {
    const sp_collider whole{shape, layers, ignored_layers};
    check(sp_set_collider(space, target, &whole));
}
inline void set_swept(space_ref space, entity target) { check(sp_set_swept(space, target)); }

/// Finds the colliders that touch. Like `update_colliders`, it can be passed directly to `schedule::add`.
inline void detect_collisions(space_ref space) { check(sp_detect_collisions(space)); }
/// Records where the colliders are, so that later queries in this step can cast against them.
inline void update_colliders(space_ref space) { check(sp_update_colliders(space)); }

inline std::vector<sp_contact> contacts(space_ref space) { return detail::list<sp_contact>(sp_get_contacts, space); }
inline std::vector<sp_impact> impacts(space_ref space) { return detail::list<sp_impact>(sp_get_impacts, space); }
/// The pairs that have started or stopped touching since the last call with this `reader` name. Recording starts with
/// the first such call.
inline std::vector<sp_contact> read_contacts(space_ref space, text reader) { return detail::drain<sp_contact>(sp_read_contacts, space, reader); }

/// A cast of a shape along `motion`. The default shape is a point, which makes a ray. The result's other members can be
/// set too.
inline sp_cast cast(sp_vec3 origin, sp_vec3 motion, sp_solid shape = {}) { return {sizeof(sp_cast), shape, origin, {}, motion, 0, nullptr, 0}; }

inline std::optional<sp_cast_hit> first_hit(space_ref space, const sp_cast &path) {
    sp_cast_hit hit{};
    if (!detail::result<bool>(sp_first_hit, space, &path, &hit)) return std::nullopt;
    return hit;
}
inline bool any_hit(space_ref space, const sp_cast &path) { return detail::result<bool>(sp_first_hit, space, &path, nullptr); }
inline std::vector<sp_cast_hit> all_hits(space_ref space, const sp_cast &path) { return detail::list<sp_cast_hit>(sp_all_hits, space, &path); }

struct slide {
    /// The vector to add to the position.
    sp_vec3 motion;
    std::vector<sp_cast_hit> hits;
};
inline slide move_and_slide(space_ref space, const sp_cast &path) {
    slide found{};
    found.hits = detail::list<sp_cast_hit>(sp_move_and_slide, space, &path, &found.motion);
    return found;
}

/// Up to `count` entities of the spatial index whose bounding boxes are within `radius` of a point, the nearest first.
inline std::vector<sp_hit> find_nearest(space_ref space, sp_vec3 center, float radius, size_t count) {
    std::vector<sp_hit> hits(count);
    hits.resize(detail::result<size_t>(sp_find_nearest, space, center, radius, hits.data(), count));
    return hits;
}

}  // namespace spaces

#endif
