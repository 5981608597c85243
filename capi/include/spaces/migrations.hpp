// Loading saves from earlier releases, whose types have since been renamed or have changed meaning.
#ifndef SPACES_MIGRATIONS_HPP
#define SPACES_MIGRATIONS_HPP

#include "core.hpp"

namespace spaces {

/// Gives the type of this name its version and its former names. Call it before `define`.
inline void type_history(text name, uint32_t version, const std::vector<const char *> &former_names = {}) {
    check(sp_type_history(name, version, former_names.data(), former_names.size()));
}

/// Registers a function that converts a saved T from version `from` to the next. `Before` and `After` must be defined
/// with the fields of those two versions. The function's library must stay loaded while saves are loaded.
template <class T, class Before, class After> void migration(uint32_t from, After (*migrate)(const Before &)) {
    const auto run = [](const void *before, void *after, void *user) {
        return detail::guarded([&] {
            detail::value_at<After>(after) = reinterpret_cast<decltype(migrate)>(user)(detail::value_at<const Before>(before));
        });
    };
    check(sp_type_migration(detail::id<T>(), from, detail::id<Before>(), detail::id<After>(), run, reinterpret_cast<void *>(migrate)));
}

}  // namespace spaces

#endif
