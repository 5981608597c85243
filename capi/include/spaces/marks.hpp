// Marking single components as changed.
#ifndef SPACES_MARKS_HPP
#define SPACES_MARKS_HPP

#include "core.hpp"

namespace spaces {

/// A query parameter to use in place of `T &`. It marks a tracked component as changed only if you call `write`.
template <class T> class mut {
public:
    mut(const sp_chunk &chunk, size_t row, T &value) : chunk_(chunk), row_(row), value_(value) {}
    const T &operator*() const { return value_; }
    const T *operator->() const { return std::addressof(value_); }
    T &write() const {
        check(sp_chunk_mark(&chunk_, row_, detail::id<T>()));
        return value_;
    }

private:
    const sp_chunk &chunk_;
    size_t row_;
    T &value_;
};

template <class P, class T> struct detail::parameter<P, mut<T>> {
    // `detail::signature` treats any `usage` of SP_WITH or more as a filter, and SP_WRITE_UNMARKED is in that range. So
    // only the term below has the real usage.
    static constexpr sp_usage usage = SP_WRITE;
    static sp_term term() { return {id<T>(), SP_WRITE_UNMARKED, size_of<T>}; }
    static mut<T> get(const sp_chunk &chunk, void *column, size_t row) { return {chunk, row, value_at<T>(column, row)}; }
};

template <class T> void mark_changed(space_ref space, entity target) { check(sp_mark_changed(space, target, detail::id<T>())); }

}  // namespace spaces

#endif
