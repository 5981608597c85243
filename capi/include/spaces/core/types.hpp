// C++ types as components: how each is stored, copied and dropped, and how it finds its sp_type.
#ifndef SPACES_CORE_TYPES_HPP
#define SPACES_CORE_TYPES_HPP

#include <array>
#include <atomic>
#include <cstdio>
#include <optional>
#include <tuple>
#include <type_traits>
#include <typeinfo>

#include "calls.hpp"

namespace spaces {

/// A marker that hides an entity from every query that does not name it, and from culling.
struct disabled {};
/// The component that `set_model` inserts. It has no struct, but can be removed and used in filters.
struct model;

namespace detail {

template <class T> using bare = std::remove_cv_t<std::remove_reference_t<T>>;
template <class...> constexpr bool never = false;

template <class T, class = void> constexpr bool is_container = false;
template <class T> constexpr bool is_container<T, std::void_t<typename T::value_type, typename T::iterator>> = true;

// std::is_copy_constructible is true for a standard container whatever it holds, and for a struct that has one. Copying
// a vector of unique_ptr would then fail to compile. So `can_copy` looks inside containers and aggregates, a few levels
// deep.
template <class T, int Depth> constexpr bool can_copy();

/// Converts to any member of an aggregate. The operator is never called, but Clang requires a definition if the
/// member's type is a local class.
struct any_member {
    template <class M> operator M() const & { std::terminate(); }
};
/// Converts to any member that can be copied.
template <int Depth> struct copyable_member {
    template <class M, std::enable_if_t<can_copy<M, Depth>(), int> = 0> operator M() const & { std::terminate(); }
    template <class M, std::enable_if_t<!can_copy<M, Depth>(), int> = 0> operator M() const & = delete;
};

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wmissing-field-initializers"
#pragma clang diagnostic ignored "-Wmissing-braces"
#endif
template <class T, class Member, size_t... I>
auto takes(std::index_sequence<I...>, int) -> decltype(void(T{(void(I), std::declval<Member>())...}), std::true_type());
#ifdef __clang__
#pragma clang diagnostic pop
#endif
template <class T, class Member, class Indices> std::false_type takes(Indices, long);
template <class T, class Member, size_t Count>
constexpr bool takes_members = decltype(takes<T, Member>(std::make_index_sequence<Count>(), 0))::value;

template <class T, int Depth, size_t Count = 1> constexpr bool can_copy_members() {
    if constexpr (takes_members<T, any_member, Count> && (Count == 64 || !takes_members<T, any_member, Count + 1>)) {
        return takes_members<T, copyable_member<Depth>, Count>;
    } else if constexpr (Count == 64) {
        return true;
    } else {
        return can_copy_members<T, Depth, Count + 1>();
    }
}

template <class T, int Depth> struct can_copy_parts : std::true_type {};
template <class T, int Depth> struct can_copy_parts<std::optional<T>, Depth> : std::bool_constant<can_copy<T, Depth>()> {};
template <class A, class B, int Depth>
struct can_copy_parts<std::pair<A, B>, Depth> : std::bool_constant<can_copy<A, Depth>() && can_copy<B, Depth>()> {};
template <class... T, int Depth>
struct can_copy_parts<std::tuple<T...>, Depth> : std::bool_constant<(can_copy<T, Depth>() && ...)> {};

template <class T, int Depth> constexpr bool can_copy() {
    if constexpr (!std::is_copy_constructible_v<T>) return false;
    else if constexpr (Depth == 0 || std::is_trivially_copyable_v<T>) return true;
    else if constexpr (is_container<T>) return can_copy<typename T::value_type, Depth - 1>();
    else if constexpr (std::is_aggregate_v<T>) return can_copy_members<T, Depth - 1>();
    else return can_copy_parts<std::remove_cv_t<T>, Depth - 1>::value;
}

}  // namespace detail

/// Whether a fork can copy T. Specialise it as false for a class whose copy constructor is declared and does not compile.
template <class T> constexpr bool is_copyable = detail::can_copy<T, 8>();

namespace detail {

/// Spaces move their values with memcpy. A type for which that may be wrong is boxed: it is kept on the heap, and the
/// space stores a pointer.
template <class T> constexpr bool is_boxed = !(std::is_trivially_copyable_v<T> && std::is_copy_constructible_v<T>);
template <class T> constexpr bool is_marker = std::is_empty_v<T> && !is_boxed<T>;
/// The size of what a space holds for each T.
template <class T> constexpr size_t size_of = is_boxed<T> ? sizeof(T *) : is_marker<T> ? 0 : sizeof(T);

/// The T in one row of a column.
template <class T> T &value_at(const void *column, size_t row = 0) {
    using B = bare<T>;
    if constexpr (is_boxed<B>) return *static_cast<B *const *>(column)[row];
    else return static_cast<B *>(const_cast<void *>(column))[is_marker<B> ? 0 : row];
}

template <class T> void drop_boxes(void *values, size_t count, void *) noexcept {
    for (size_t i = 0; i < count; i++) delete static_cast<T **>(values)[i];
}

template <class T, bool Copies> sp_status make_boxes(void *to, const void *from, size_t count, void *) noexcept {
    size_t made = 0;
    const sp_status status = guarded([&] {
        for (; made < count; made++) {
            if constexpr (Copies) static_cast<T **>(to)[made] = new T(value_at<const T>(from, made));
            else static_cast<T **>(to)[made] = new T();
        }
    });
    if (status != SP_OK) drop_boxes<T>(to, made, nullptr);
    return status;
}

template <class T> const char *signature_with() {
#if defined(__GNUC__) || defined(__clang__)
    return __PRETTY_FUNCTION__;
#else
    return __FUNCSIG__;
#endif
}

/// Extracts a type's name from `signature_with<T>()`, by comparing that with the signature for `double`.
inline std::string name_in(const std::string &signature) {
    const std::string sample = signature_with<double>(), word = "double";
    return signature.substr(sample.find(word), signature.size() - (sample.size() - word.size()));
}

/// T's sp_type, or 0 before its first use. Each executable or shared library has its own copy of this cache.
template <class T> SPACES_LOCAL inline std::atomic<sp_type> known_type{0};

/// Whether any C++ type has been bound to a second sp_type. From then on, the lists of types that `spawn` has cached
/// (its sp_spawn_plans) may be out of date, and are not used.
SPACES_LOCAL inline std::atomic<bool> any_type_rebound{false};

template <class T> SPACES_LOCAL sp_type bind_type(sp_type type) {
    const sp_type earlier = known_type<T>.exchange(type);
    if (earlier != 0 && earlier != type) any_type_rebound = true;
    return type;
}

/// The key that identifies a type in every library of the process. Types that are local to a file or a function may
/// share their names, so their key also has an address that is unique to the type.
inline std::string key_for(const std::string &name, bool is_local, const void *own) {
    for (const char *sign : {"anonymous", "unnamed", "lambda", ")::", " const::", "`"}) {
        is_local = is_local || name.find(sign) != name.npos;
    }
    char address[32] = "";
    if (is_local) std::snprintf(address, sizeof address, " at %p", own);
    return "C++ " + name + address;
}

template <class T> SPACES_LOCAL std::string key_of() {
    bool is_local = false;
#if defined(__clang__) && defined(__cpp_rtti)
    // Clang's name for a type does not show the function that it is in.
    is_local = typeid(T).name()[0] == 'Z';
#endif
    return key_for(name_in(signature_with<T>()), is_local, &known_type<T>);
}

template <class T> SPACES_LOCAL sp_type define_type(const char *name, const std::vector<sp_field> &fields, uint32_t flags) {
    static_assert(std::is_same_v<T, std::decay_t<T>> && !std::is_pointer_v<T>,
                  "a component is a class, an enum or a number: not a pointer, an array or a reference, and not const");
    const std::string key = key_of<T>();
    sp_type_desc desc{};
    desc.struct_size = sizeof desc;
    desc.name = name;
    desc.key = key.c_str();
    desc.size = is_marker<T> ? 0 : sizeof(T);
    desc.alignment = alignof(T);
    desc.fields = fields.data();
    desc.field_count = fields.size();
    desc.flags = flags;
    desc.owner = &this_library;
    std::unique_ptr<T> blank;
    if constexpr (is_boxed<T>) {
        desc.flags |= SP_BOXED;
        desc.drop = drop_boxes<T>;
        if constexpr (is_copyable<T>) desc.make_copy = make_boxes<T, true>;
        if constexpr (std::is_default_constructible_v<T>) desc.make_default = make_boxes<T, false>;
    } else if constexpr (std::is_default_constructible_v<T>) {
        blank.reset(new T());
        desc.default_value = blank.get();
    }
    return bind_type<T>(result<sp_type>(sp_type_define, &desc));
}

template <class T> SPACES_LOCAL sp_type define_implicitly() {
    // Truncate the name, since that of a template instance can exceed the library's limit for a type's name.
    return define_type<T>(name_in(signature_with<T>()).substr(0, 120).c_str(), {}, SP_IMPLICIT);
}

template <class T> struct lazy_type {
    SPACES_LOCAL operator sp_type() const {
        const sp_type known = known_type<T>.load(std::memory_order_acquire);
        return known ? known : define_implicitly<T>();
    }
    /// Binds T to a type that was defined through spaces.h.
    SPACES_LOCAL void operator=(sp_type type) const { bind_type<T>(type); }
};

}  // namespace detail

/// Converts to T's sp_type, which is the same in every library of the process. A type that has not been given to
/// `define` gets one on first use, with no fields.
template <class T> SPACES_LOCAL inline constexpr auto type_of = detail::lazy_type<T>{};
template <> inline constexpr sp_type type_of<sp_transform> = SP_TYPE_TRANSFORM;
template <> inline constexpr sp_type type_of<sp_box> = SP_TYPE_BOUNDS;
template <> inline constexpr sp_type type_of<disabled> = SP_TYPE_DISABLED;
template <> inline constexpr sp_type type_of<model> = SP_TYPE_MODEL;

/// Finds a type by the name under which it was defined.
inline sp_type find_type(text name) { return detail::result<sp_type>(sp_type_find, name); }

namespace detail {

template <class T> sp_type id() { return type_of<std::remove_cv_t<T>>; }

/// Whether a call has taken ownership of the values that it was given. After a panic that is not known, so they are
/// leaked rather than freed twice.
inline bool has_taken(sp_status status) { return status == SP_OK || status == SP_PROBLEMS || status == SP_PANIC; }

/// Passes a value to the library. For a boxed type it owns the heap copy, until `give_up` says that the library has
/// taken it.
template <class T, bool = is_boxed<T>> class parcel {
public:
    explicit parcel(const T &value) : value_(value) {}
    const void *data() const { return std::addressof(value_); }
    sp_value value() const { return {id<T>(), size_of<T>, data()}; }
    void give_up() {}

private:
    const T &value_;
};

template <class T> class parcel<T, true> {
public:
    explicit parcel(T &value) : box_(new T(std::move(value))) {}
    explicit parcel(T *box) : box_(box) {}
    parcel(const parcel &) = delete;
    ~parcel() { delete box_; }
    const void *data() const { return &box_; }
    sp_value value() const { return {id<T>(), size_of<T>, data()}; }
    void give_up() { box_ = nullptr; }

private:
    T *box_;
};

/// Checks the status of a call that was given these parcels, and gives up those that the library now owns.
template <class... Parcels> void check_delivery(sp_status status, Parcels &...parcels) {
    if (status == SP_OK) return (parcels.give_up(), ...);
    if (has_taken(status)) (parcels.give_up(), ...);
    raise(status);
}

/// Like `parcel`, but for one argument of `spawn_batch`: an array of values, or a marker that every entity gets.
template <class Given, bool = std::is_empty_v<Given>> class column {
    using T = bare<decltype(*std::data(std::declval<const Given &>()))>;

public:
    explicit column(const Given &values) : first_(std::data(values)), count_(std::size(values)) {
        if constexpr (is_boxed<T>) {
            static_assert(is_copyable<T>, "spawn_batch copies its values: spawn those that can only be moved one by one");
            boxes_.resize(count_);
            for (size_t i = 0; i < count_; i++) boxes_[i] = owned_.emplace_back(new T(first_[i])).get();
        }
    }
    std::optional<size_t> count() const { return count_; }
    sp_value value() const { return {id<T>(), size_of<T>, is_boxed<T> ? static_cast<const void *>(boxes_.data()) : first_}; }
    void give_up() {
        for (auto &box : owned_) static_cast<void>(box.release());
    }

private:
    const T *first_;
    size_t count_;
    std::vector<T *> boxes_;
    std::vector<std::unique_ptr<T>> owned_;
};

template <class Marker> class column<Marker, true> {
public:
    explicit column(const Marker &) {}
    std::optional<size_t> count() const { return {}; }
    sp_value value() const { return {id<Marker>(), 0, nullptr}; }
    void give_up() {}
};

}  // namespace detail
}  // namespace spaces

#endif
