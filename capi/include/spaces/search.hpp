// Finding entities by the value of a component.
#ifndef SPACES_SEARCH_HPP
#define SPACES_SEARCH_HPP

#include "core.hpp"

namespace spaces {

/// The entities that have this value of a type that is SP_INDEXED, in ascending order.
template <class T> std::vector<entity> lookup(space_ref space, const T &value) {
    const T *box = std::addressof(value);
    const void *data = detail::is_boxed<T> ? static_cast<const void *>(&box) : box;
    return detail::list<entity>(sp_lookup, space, detail::id<T>(), data, detail::size_of<T>);
}

}  // namespace spaces

#endif
