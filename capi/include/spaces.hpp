// Spaces for C++17: ownership, typed components and lambdas, on top of spaces.h, whose rules hold here too.
// A failed call throws spaces::error. An exception in a lambda is caught, and becomes its failure.
#ifndef SPACES_HPP
#define SPACES_HPP

#include <array>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "spaces.h"

inline bool operator==(sp_entity a, sp_entity b) { return a.id == b.id && a.space == b.space; }
inline bool operator!=(sp_entity a, sp_entity b) { return !(a == b); }

namespace spaces {

using entity = sp_entity;

struct error : std::runtime_error {
    sp_status status;
    explicit error(sp_status failed) : std::runtime_error(sp_error_message()), status(failed) {}
};

inline void check(sp_status status) {
    if (status != SP_OK) throw error(status);
}

/// The type that `define` has given T, or 0.
template <class T> inline sp_type type_of = 0;
template <> inline sp_type type_of<sp_transform> = SP_TYPE_TRANSFORM;
template <> inline sp_type type_of<sp_box> = SP_TYPE_BOUNDS;

/// Filters, as parameters of a lambda.
template <class T> struct with {};
template <class T> struct without {};
template <class T> struct added {};
template <class T> struct changed {};

class space_ref;

namespace detail {

template <class T> constexpr size_t checked_size() {
    static_assert(std::is_trivially_copyable_v<T>, "components are moved and copied by memcpy");
    return std::is_empty_v<T> ? 0 : sizeof(T);
}
template <class T> constexpr size_t size_of = checked_size<T>();

template <class T> constexpr sp_kind kind_of() {
    if constexpr (std::is_enum_v<T>) return kind_of<std::underlying_type_t<T>>();
    else if constexpr (std::is_same_v<T, bool>) return SP_BOOL;
    else if constexpr (std::is_same_v<T, entity>) return SP_ENTITY;
    else if constexpr (std::is_floating_point_v<T>) return SP_FLOAT;
    else if constexpr (std::is_integral_v<T>) return std::is_signed_v<T> ? SP_INT : SP_UINT;
    else return SP_STRUCT;
}

template <class Work> sp_status guarded(Work &&work) noexcept {
    try {
        work();
        return SP_OK;
    } catch (const std::exception &thrown) {
        return sp_fail(thrown.what());
    } catch (...) {
        return sp_fail("an unknown exception");
    }
}

/// What one parameter of a lambda asks of a query, and how it is taken from a row. A usage of 0 is no term.
template <class P> struct parameter;
template <class T> struct parameter<T &> {
    using type = std::remove_const_t<T>;
    static_assert(!std::is_empty_v<T>, "a marker has no column: take spaces::with<T>");
    static constexpr sp_usage usage = std::is_const_v<T> ? SP_READ : SP_WRITE;
    static T &get(const sp_chunk &, void *column, size_t row) { return static_cast<T *>(column)[row]; }
};
template <class T> struct parameter<T *> {
    using type = std::remove_const_t<T>;
    static constexpr sp_usage usage = std::is_const_v<T> ? SP_READ_IF_PRESENT : SP_WRITE_IF_PRESENT;
    static T *get(const sp_chunk &, void *column, size_t row) {
        return static_cast<T *>(column) + (column && size_of<T> ? row : 0);
    }
};
template <class Filter, class T, sp_usage Usage> struct filter {
    using type = T;
    static constexpr sp_usage usage = Usage;
    static Filter get(const sp_chunk &, void *, size_t) { return {}; }
};
template <class T> struct parameter<with<T>> : filter<with<T>, T, SP_WITH> {};
template <class T> struct parameter<without<T>> : filter<without<T>, T, SP_WITHOUT> {};
template <class T> struct parameter<added<T>> : filter<added<T>, T, SP_ADDED> {};
template <class T> struct parameter<changed<T>> : filter<changed<T>, T, SP_CHANGED> {};
template <> struct parameter<entity> : filter<entity, entity, 0> {
    static entity get(const sp_chunk &chunk, void *, size_t row) { return sp_chunk_entity(&chunk, row); }
};
template <> struct parameter<const sp_chunk &> : filter<sp_chunk, sp_chunk, 0> {
    static const sp_chunk &get(const sp_chunk &chunk, void *, size_t) { return chunk; }
};

template <class Lambda, class... P> struct query_of {
    static std::vector<sp_term> terms() {
        std::vector<sp_term> all;
        auto add = [&](sp_term term) { if (term.usage) all.push_back(term); };
        (add({type_of<typename parameter<P>::type>, parameter<P>::usage, size_of<typename parameter<P>::type>}), ...);
        return all;
    }

    template <size_t... I> static void rows(const sp_chunk chunk, Lambda &lambda, std::index_sequence<I...>) {
        size_t term = 0;
        const std::array<void *, sizeof...(P)> columns{(parameter<P>::usage ? chunk.columns[term++] : nullptr)...};
        for (size_t row = 0; row < chunk.count; row++) lambda(parameter<P>::get(chunk, columns[I], row)...);
    }

    static sp_status each(const sp_chunk *chunk, void *lambda) {
        return guarded([&] { rows(*chunk, *static_cast<Lambda *>(lambda), std::index_sequence_for<P...>()); });
    }
};

// Only a lambda that is not `mutable`, since a system is called from many threads at once.
template <class Lambda, class... P> query_of<Lambda, P...> deduce(void (Lambda::*)(P...) const);
template <class Lambda> using query = decltype(deduce(&Lambda::operator()));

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

/// Describes a member for `define`. One that is a struct must have been defined before.
template <class T, class Member> sp_field field(const char *name, Member T::*member) {
    using element = std::remove_all_extents_t<Member>;
    static const T sample{};
    auto offset = reinterpret_cast<const char *>(&(sample.*member)) - reinterpret_cast<const char *>(&sample);
    bool is_array = std::is_array_v<Member>, is_text = is_array && std::is_same_v<element, char>;
    size_t size = sizeof(Member), count = is_array && !is_text ? size / sizeof(element) : 0;
    return {name, size_t(offset), size, is_text ? SP_TEXT : detail::kind_of<element>(), type_of<element>, count};
}

/// Makes T a component type, with `T{}` as its default. A type that owns memory needs spaces.h throughout.
template <class T> sp_type define(const char *name, std::initializer_list<sp_field> fields = {}, uint32_t flags = 0) {
    static const T blank{};
    sp_type_desc desc{};
    desc.struct_size = sizeof desc;
    desc.name = name;
    desc.size = detail::size_of<T>;
    desc.alignment = alignof(T);
    desc.fields = fields.begin();
    desc.field_count = fields.size();
    desc.default_value = &blank;
    desc.flags = flags;
    check(sp_type_define(&desc, &type_of<T>));
    return type_of<T>;
}

/// A space that something else owns. It converts to an sp_space, for the rest of spaces.h.
class space_ref {
public:
    space_ref(sp_space handle = {}) : handle_(handle) {}
    operator sp_space() const { return handle_; }

    template <class... T> entity spawn(const T &...components) const {
        const std::array<sp_value, sizeof...(T)> values{sp_value{type_of<T>, detail::size_of<T>, &components}...};
        return result<entity>(sp_spawn, values.data(), values.size());
    }
    void despawn(entity it) const { check(sp_despawn(handle_, it)); }
    bool contains(entity it) const { return result<bool>(sp_is_alive, it); }
    size_t size() const { return result<size_t>(sp_space_count); }
    uint64_t checksum() const { return result<uint64_t>(sp_checksum); }
    void restore(space_ref from) const { check(sp_restore(handle_, from)); }
    entity transfer(entity it, space_ref to) const { return result<entity>(sp_transfer, it, to.handle_); }

    template <class T> bool has(entity it) const { return result<bool>(sp_has, it, type_of<T>); }
    template <class T> void remove(entity it) const { check(sp_remove(handle_, it, type_of<T>)); }
    template <class T> void insert(entity it, const T &value) const {
        check(sp_insert(handle_, it, type_of<T>, &value, detail::size_of<T>));
    }
    template <class T> void set(entity it, const T &value) const {
        check(sp_set(handle_, it, type_of<T>, &value, detail::size_of<T>));
    }
    template <class T> T get(entity it) const {
        T value{};
        check(sp_get(handle_, it, type_of<T>, &value, detail::size_of<T>));
        return value;
    }
    template <class T> void set_resource(const T &value) const {
        check(sp_resource_insert(handle_, type_of<T>, &value, detail::size_of<T>));
    }
    template <class T> T resource() const {
        T value{};
        check(sp_resource_get(handle_, type_of<T>, &value, detail::size_of<T>));
        return value;
    }

    /// Calls a lambda for each entity that has what it takes: `T &`, `const T &`, a pointer for what may be
    /// missing, a filter, its `entity`, or the `const sp_chunk &`. Filters on changes remember by `name`.
    template <class Lambda> void each(const char *name, Lambda lambda) const {
        auto terms = detail::query<Lambda>::terms();
        detail::owner<sp_query, sp_query_destroy> query;
        check(sp_query_create(name, terms.data(), terms.size(), &query.handle));
        check(sp_query_each(query.handle, handle_, detail::query<Lambda>::each, &lambda));
    }

protected:
    template <class R, class Function, class... A> R result(Function function, A... arguments) const {
        R out{};
        check(function(handle_, arguments..., &out));
        return out;
    }

    sp_space handle_;
};

/// A space that is destroyed with this object.
class space : public space_ref {
public:
    explicit space(const char *name) { check(sp_space_create(name, &handle_)); }
    /// Takes over a handle, such as one from sp_load.
    explicit space(sp_space owned) : space_ref(owned) {}
    space(space &&other) noexcept : space_ref(std::exchange(other.handle_, sp_space{})) {}
    space &operator=(space &&other) noexcept {
        sp_space_destroy(std::exchange(handle_, std::exchange(other.handle_, sp_space{})));
        return *this;
    }
    ~space() { sp_space_destroy(handle_); }

    space fork() const { return space(result<sp_space>(sp_fork)); }
    space snapshot() const { return space(result<sp_space>(sp_snapshot)); }
};

class schedule {
public:
    schedule() { check(sp_schedule_create(&own_.handle)); }
    operator sp_schedule() const { return own_.handle; }

    /// Adds a lambda as for `each`, or one that takes a `space_ref` and is called once for each space.
    template <class Lambda> schedule &add(const char *name, Lambda lambda) {
        lambdas_.push_back(std::make_shared<Lambda>(std::move(lambda)));
        std::vector<sp_term> terms;
        sp_system_desc desc{};
        if constexpr (std::is_invocable_v<const Lambda &, space_ref>) {
            desc.run = [](sp_space it, void *user) {
                return detail::guarded([&] { (*static_cast<const Lambda *>(user))(space_ref(it)); });
            };
        } else {
            terms = detail::query<Lambda>::terms();
            desc.each = detail::query<Lambda>::each;
        }
        desc.struct_size = sizeof desc;
        desc.name = name;
        desc.terms = terms.data();
        desc.term_count = terms.size();
        desc.user = lambdas_.back().get();
        check(sp_schedule_add(own_.handle, &desc));
        return *this;
    }

    /// Takes any range of spaces through one step.
    template <class Spaces> void run(const Spaces &all, float seconds) const {
        const std::vector<sp_space> handles(std::begin(all), std::end(all));
        check(sp_schedule_run(own_.handle, handles.data(), handles.size(), seconds));
    }

private:
    std::vector<std::shared_ptr<void>> lambdas_;
    detail::owner<sp_schedule, sp_schedule_destroy> own_;
};

class batcher {
public:
    batcher() { check(sp_batcher_create(&own_.handle)); }
    operator sp_batcher() const { return own_.handle; }

    /// What a camera sees of any range of spaces, until the next call.
    template <class Spaces> sp_draw_list batch(const sp_camera &camera, const Spaces &all) {
        const std::vector<sp_space> handles(std::begin(all), std::end(all));
        sp_draw_list list{};
        check(sp_batch(own_.handle, &camera, handles.data(), nullptr, handles.size(), &list));
        return list;
    }

private:
    detail::owner<sp_batcher, sp_batcher_destroy> own_;
};

}  // namespace spaces

#endif
