// Copies of an entity or of a space, and arrays of values from many spaces at once.
#ifndef SPACES_MANY_HPP
#define SPACES_MANY_HPP

#include "core.hpp"

namespace spaces {

/// Spawns a copy of an entity and its descendants.
inline entity clone(space_ref space, entity original) { return detail::result<entity>(sp_clone, space, original); }

/// Resets spaces to copies of `source`. Each keeps its name, its hooks and its resources of the types `Kept`.
template <class... Kept> void reset(const space_list &all, space_ref source) {
    const std::array<sp_type, sizeof...(Kept)> kept{detail::id<Kept>()...};
    check(sp_reset(all.data(), all.size(), source, kept.data(), kept.size()));
}

/// Overwrites spaces with forks of `source`, each with its own seed for random numbers.
inline void fork_into(const space_list &all, space_ref source, const std::vector<uint64_t> &seeds) {
    if (seeds.size() != all.size()) throw error(SP_INVALID, "each space needs one seed");
    check(sp_fork_into(all.data(), all.size(), source, seeds.data()));
}

namespace detail {
template <class T> sp_type flat_id() {
    static_assert(!is_boxed<T>, "only a trivially copyable type goes to and from one array");
    return id<T>();
}
}  // namespace detail

/// The components of one type from many spaces, in one array. Keep the object between calls to reuse its memory.
template <class T> struct gathered {
    std::vector<T> values;
    /// Where each space's values begin, followed by how many there are in all.
    std::vector<size_t> offsets;

    void gather(const space_list &all) {
        offsets.resize(all.size() + 1);
        for (size_t room = 0, count = values.size(); room == 0 || count > room;) {
            room = count ? count : 1;
            values.resize(room);
            check(sp_gather(all.data(), all.size(), detail::flat_id<T>(), values.data(), detail::size_of<T>, room, &count, offsets.data()));
        }
        values.resize(offsets.back());
    }
};

/// Overwrites the components T of some spaces, with values in the order that `gathered::gather` gives.
template <class T> void scatter(const space_list &all, const std::vector<T> &values) {
    check(sp_scatter(all.data(), all.size(), detail::flat_id<T>(), values.data(), detail::size_of<T>, values.size()));
}

/// The resource T of each space. Every space must have that resource, both here and in `scatter_resource`.
template <class T> std::vector<T> gather_resource(const space_list &all) {
    std::vector<T> values(all.size());
    check(sp_gather_resource(all.data(), all.size(), detail::flat_id<T>(), values.data(), detail::size_of<T>));
    return values;
}

template <class T> void scatter_resource(const space_list &all, const std::vector<T> &values) {
    if (values.size() != all.size()) throw error(SP_INVALID, "each space needs one value");
    check(sp_scatter_resource(all.data(), all.size(), detail::flat_id<T>(), values.data(), detail::size_of<T>));
}

}  // namespace spaces

#endif
