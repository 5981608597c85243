// Saves, in memory or in files. A load recognises only the types that were defined before it.
#ifndef SPACES_CORE_SAVES_HPP
#define SPACES_CORE_SAVES_HPP

#include "space.hpp"

namespace spaces {

/// What a load does with types that have not been defined: it fails, or it keeps their values for the next save.
enum class unknown_types { refuse, keep };

namespace detail {

template <class Function, class... A> std::vector<space> load_with(Function function, A... source) {
    std::vector<sp_space> handles(1 << 14);
    size_t count = 0;
    sp_status status = function(source..., handles.data(), handles.size(), &count);
    if (status != SP_OK && count > handles.size()) {
        handles.resize(count);
        status = function(source..., handles.data(), handles.size(), &count);
    }
    check(status);
    return std::vector<space>(handles.data(), handles.data() + count);
}

}  // namespace detail

/// Writes a save piece by piece, to a function that takes a `const char *` and a size.
template <class Function> void save(const space_list &all, Function write) {
    struct sink {
        Function &write;
        std::exception_ptr exception;
    } to{write, nullptr};
    const auto take = [](const void *bytes, size_t size, void *user) {
        sink &own = *static_cast<sink *>(user);
        try {
            own.write(static_cast<const char *>(bytes), size);
            return sp_status(SP_OK);
        } catch (...) {
            own.exception = std::current_exception();
            return sp_fail("the function that writes has thrown an exception");
        }
    };
    const sp_status status = sp_save(all.data(), all.size(), take, &to);
    if (to.exception) std::rethrow_exception(to.exception);
    check(status);
}

inline std::vector<char> save(const space_list &all) {
    std::vector<char> bytes;
    save(all, [&](const char *next, size_t size) { bytes.insert(bytes.end(), next, next + size); });
    return bytes;
}

/// Writes a save atomically: after a crash, the file holds either the whole old save or the whole new one.
inline void save_file(const space_list &all, text path) { check(sp_save_file(all.data(), all.size(), path)); }

/// Loads the spaces of a save from any array of bytes. Entities get new handles, so find them by path or by query.
template <class Bytes> std::vector<space> load(const Bytes &bytes, unknown_types unknown = unknown_types::refuse) {
    static_assert(sizeof(*std::data(bytes)) == 1, "a save is an array of bytes");
    return detail::load_with(unknown == unknown_types::keep ? sp_load_keep_unknown : sp_load, std::data(bytes), std::size(bytes));
}

inline std::vector<space> load_file(text path, unknown_types unknown = unknown_types::refuse) {
    return detail::load_with(unknown == unknown_types::keep ? sp_load_file_keep_unknown : sp_load_file, path);
}

}  // namespace spaces

#endif
