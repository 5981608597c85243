// The glue between C++ and the C library: converting statuses and exceptions, and passing text, lists and handles.
#ifndef SPACES_CORE_CALLS_HPP
#define SPACES_CORE_CALLS_HPP

#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "../../spaces.h"

// SPACES_LOCAL gives each shared library its own copy of a variable. GCC would otherwise merge the copies, and then
// never unload a library that has one.
#if defined(__GNUC__) && !defined(_WIN32)
#define SPACES_LOCAL __attribute__((visibility("hidden")))
#else
#define SPACES_LOCAL
#endif

inline bool operator==(sp_entity a, sp_entity b) { return a.id == b.id && a.space == b.space; }
inline bool operator!=(sp_entity a, sp_entity b) { return !(a == b); }
/// Within one space, the order is the same in every run.
inline bool operator<(sp_entity a, sp_entity b) { return a.id != b.id ? a.id < b.id : a.space < b.space; }

/// The hash leaves out the entity's space, whose id differs from run to run and would change the order of a hash table.
template <> struct std::hash<sp_entity> {
    size_t operator()(sp_entity entity) const noexcept { return size_t(entity.id * 0x9e3779b97f4a7c15 >> 32); }
};

namespace spaces {

/// An entity's handle. `entity{}` is no entity.
using entity = sp_entity;

struct error : std::runtime_error {
    sp_status status;
    explicit error(sp_status failed) : error(failed, sp_error_message()) {}
    error(sp_status failed, const std::string &message) : std::runtime_error(message), status(failed) {}
};

/// A parameter that takes a `const char *` or a `std::string`.
class text {
public:
    text(const char *chars) : chars_(chars) {}
    text(const std::string &string) : chars_(string.c_str()) {}
    operator const char *() const { return chars_; }

private:
    const char *chars_;
};

namespace detail {

/// The address of this variable identifies this executable or shared library, as the `owner` of callbacks. sp_unload
/// takes it to remove that library's callbacks.
SPACES_LOCAL inline char this_library;

// Calls sp_unload when this executable or shared library is unloaded. That must come after the destructors of its
// static objects, which may still drop components.
#if defined(__GNUC__)
__attribute__((destructor(101))) static void on_unload() { sp_unload(&this_library); }
#else
inline const struct unloader {
    ~unloader() { sp_unload(&this_library); }
} on_unload;
#endif

template <class T> void destroy(void *object) noexcept { delete static_cast<T *>(object); }

/// Carries an exception through the C library, as the cause that sp_fail_with attaches to a failure.
struct thrown {
    static constexpr uint32_t kind = 0x432b2b31;  // "C++1"
    std::exception_ptr exception;
    bool is_spaces_error;
};

inline sp_status fail_with_current_exception(const char *message, bool is_spaces_error) noexcept {
    thrown *cause = new (std::nothrow) thrown{std::current_exception(), is_spaces_error};
    return sp_fail_with(message, thrown::kind, cause, destroy<thrown>, &this_library);
}

/// Runs the body of a callback. No exception may unwind through the C library, so it is caught and attached to a
/// failure.
template <class Work> sp_status guarded(Work &&work) noexcept {
    try {
        work();
        return SP_OK;
    } catch (const error &caught) {
        return fail_with_current_exception(caught.what(), true);
    } catch (const std::exception &caught) {
        return fail_with_current_exception(caught.what(), false);
    } catch (...) {
        return fail_with_current_exception("an unknown exception", false);
    }
}

[[noreturn]] inline void raise(sp_status status) {
    const std::unique_ptr<thrown> cause(static_cast<thrown *>(sp_take_cause(thrown::kind)));
    // Rethrow the original exception, unless it is a spaces::error and the status is SP_PROBLEMS, which reports a list
    // of failures. A new error for the whole list says more, such as which system and space each failure came from.
    if (cause && !(cause->is_spaces_error && status == SP_PROBLEMS)) std::rethrow_exception(cause->exception);
    throw error(status);
}

}  // namespace detail

/// Throws unless the status is SP_OK. If a callback threw an exception, that exception is rethrown. If several did, the
/// first is rethrown, and sp_error_message lists them all.
inline void check(sp_status status) {
    if (status != SP_OK) detail::raise(status);
}

/// Sets how many threads do parallel work. With 0, there is one for each core.
inline void set_threads(size_t count) { check(sp_set_threads(count)); }

/// Whether the library that is linked can run a program that was built with these headers.
inline bool is_library_compatible() { return sp_abi_version() == SP_ABI_VERSION; }

namespace detail {

/// Calls a C function whose last parameter is an output, and returns that output.
template <class Result, class Function, class... Arguments> Result result(Function function, Arguments... arguments) {
    Result out{};
    check(function(arguments..., &out));
    return out;
}

/// Calls a C function whose last parameters are `out`, `capacity` and `count`, with a buffer that grows until the list
/// fits.
template <class Item, class Function, class... Arguments> std::vector<Item> list(Function function, Arguments... arguments) {
    std::vector<Item> items(16);
    for (;;) {
        const size_t room = items.size();
        items.resize(result<size_t>(function, arguments..., items.data(), room));
        if (items.size() <= room) return items;
    }
}

/// Calls a function such as sp_read_events until it has nothing left to read.
template <class Item, class Function, class... Arguments> std::vector<Item> drain(Function function, Arguments... arguments) {
    std::vector<Item> all;
    Item some[64];
    while (const size_t count = result<size_t>(function, arguments..., some, std::size(some))) all.insert(all.end(), some, some + count);
    return all;
}

/// Destroys a handle when it goes out of scope.
template <class Handle, sp_status (*Destroy)(Handle)> struct owner {
    Handle handle{};
    owner() = default;
    owner(owner &&other) noexcept : handle(std::exchange(other.handle, Handle{})) {}
    owner &operator=(owner &&other) noexcept {
        Destroy(std::exchange(handle, std::exchange(other.handle, Handle{})));
        return *this;
    }
    ~owner() { Destroy(handle); }
};

}  // namespace detail
}  // namespace spaces

#endif
