// Loading saves from earlier releases, whose types have since been renamed or have changed meaning.
#ifndef SPACES_MIGRATIONS_HPP
#define SPACES_MIGRATIONS_HPP

#include "../spaces.hpp"

namespace spaces {

/// Gives the type of this name its version and its former names. It comes before `define`.
inline void type_history(text name, uint32_t version, const std::vector<const char *> &former_names = {}) {
    check(sp_type_history(name, version, former_names.data(), former_names.size()));
}

/// Says how a saved T of version `from` becomes one of the next. `Before` and `After` are defined with the fields of those
/// two versions. The function must stay loaded for as long as saves are.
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
