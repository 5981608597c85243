// Rooms, and the portals through which they are seen. It needs the layer `spatial`.
#ifndef SPACES_ROOMS_HPP
#define SPACES_ROOMS_HPP

#include "core.hpp"

namespace spaces {

/// The components that `set_room` and `set_portal` insert. They have no struct, but can be removed and used in filters.
struct room;
struct portal;
/// A marker that makes an entity's descendants a nested scene, which is cheap to move as a whole.
struct nested {};
template <> inline constexpr sp_type type_of<room> = SP_TYPE_ROOM;
template <> inline constexpr sp_type type_of<portal> = SP_TYPE_PORTAL;
template <> inline constexpr sp_type type_of<nested> = SP_TYPE_NESTED;

inline void set_room(space_ref space, entity target, sp_box bounds, const std::vector<sp_plane> &walls = {}) {
    check(sp_set_room(space, target, bounds, walls.data(), walls.size()));
}
/// `from` and `to` are the entity paths of the two rooms. The corners run anticlockwise as seen from `to`.
inline void set_portal(space_ref space, entity target, const std::vector<sp_vec3> &corners, text from, text to, bool one_way = false) {
    check(sp_set_portal(space, target, corners.data(), corners.size(), from, to, one_way));
}
inline void set_portal_open(space_ref space, entity target, bool open) { check(sp_set_portal_open(space, target, open)); }

inline std::vector<entity> visible_rooms(space_ref space, const sp_camera &camera) {
    return detail::list<entity>(sp_visible_rooms, space, &camera);
}
inline std::vector<entity> rooms_near(space_ref space, sp_vec3 point, uint32_t steps, bool through_shut_portals = false) {
    return detail::list<entity>(sp_rooms_near, space, point, steps, through_shut_portals);
}

}  // namespace spaces

#endif
