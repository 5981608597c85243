// Giving a type its name and fields, which the library needs to save it, hash it, and find the entity handles in it.
//
//     struct Hero { std::string name; std::vector<spaces::entity> friends; Texture *portrait; };
//     spaces::define<Hero>("Hero", {spaces::field("name", &Hero::name), spaces::field("friends", &Hero::friends),
//                                   spaces::skip(&Hero::portrait)}, spaces::tracked);
#ifndef SPACES_CORE_DEFINE_HPP
#define SPACES_CORE_DEFINE_HPP

#include <algorithm>
#include <cstring>
#include <initializer_list>

#include "containers.hpp"

namespace spaces {

/// The flags of `define`. Each is documented in spaces.h, as SP_TRACKED and so on.
enum flag : uint32_t {
    tracked = SP_TRACKED,
    sparse = SP_SPARSE,
    derived = SP_DERIVED,
    indexed = SP_INDEXED,
    relation = SP_RELATION,
    bound_relation = SP_BOUND_RELATION,
};

namespace detail {

/// Storage for a T that is never constructed.
template <class T> union room {
    T value;
    room() {}
    ~room() {}
};

/// A member of `Class`. `in<T>` describes it as a member of a derived class T, where its offset may differ.
template <class Class, class M> struct member {
    M Class::*pointer;
    sp_field field;

    template <class T> sp_field in() const {
        static_assert(std::is_convertible_v<M Class::*, M T::*>, "this member is not of the type, nor of a base that is public and not virtual");
        sp_field placed = field;
        if constexpr (std::is_convertible_v<M Class::*, M T::*>) {
            const std::unique_ptr<room<T>> sample(new room<T>);
            M T::*own = pointer;
            placed.offset = offset_in(sample->value, sample->value.*own);
        }
        return placed;
    }
    operator sp_field() const { return in<Class>(); }
};

struct rest {};

/// One item in the list that `define<T>` takes.
template <class T> struct field_of {
    sp_field field;
    template <class Class, class M> field_of(const member<Class, M> &given) : field(given.template in<T>()) {}
    field_of(const sp_field &given) : field(given) {}
    field_of(rest) : field{nullptr, 0, sizeof(T), SP_SKIPPED, 0, 0} {}
};

/// A mask with one byte for each byte of T, which is zero where T has padding. It is empty if the compiler cannot tell.
template <class T> std::vector<unsigned char> value_bytes() {
    std::vector<unsigned char> bytes;
#ifdef __has_builtin
#if __has_builtin(__builtin_clear_padding)
    // The builtin accepts a non-trivial type only as a local variable, so the type must fit on the stack.
    if constexpr (!std::is_polymorphic_v<T> && sizeof(T) <= 1 << 16) {
        room<T> sample;
        std::memset(static_cast<void *>(&sample), 0xff, sizeof(T));
        __builtin_clear_padding(&sample);
        bytes.resize(sizeof(T));
        std::memcpy(bytes.data(), static_cast<const void *>(&sample), sizeof(T));
    }
#endif
#endif
    if (std::has_unique_object_representations_v<T>) bytes.assign(sizeof(T), 0xff);
    return bytes;
}

/// Throws if a member was neither listed nor skipped, which shows as a byte that is not padding and is in no field. The
/// C library checks this too, but only by the size of the gaps, so it misses a member that is small enough to be
/// padding.
inline void check_coverage(const char *name, std::vector<unsigned char> bytes, const std::vector<sp_field> &fields) {
    for (const sp_field &field : fields) {
        const size_t first = (std::min)(field.offset, bytes.size());
        std::fill_n(bytes.data() + first, (std::min)(field.size, bytes.size() - first), 0);
    }
    const auto left_out = std::find_if(bytes.begin(), bytes.end(), [](unsigned char byte) { return byte != 0; });
    if (left_out == bytes.end()) return;
    char offset[32];
    std::snprintf(offset, sizeof offset, "%lu", static_cast<unsigned long>(left_out - bytes.begin()));
    throw error(SP_INVALID, "the type \"" + std::string(name ? name : "") + "\": the member at byte " + offset +
                                " is in no field: list it with spaces::field or spaces::skip");
}

}  // namespace detail

/// Describes a member for `define`. It may be a number, an enum, an entity, a struct that has been defined, or any
/// nesting of those in arrays, strings, lists, sets, maps, pairs, tuples, `std::optional` and `std::unique_ptr`.
/// A `char[N]` is text that ends at its first zero. A built-in array of several dimensions counts as one long array.
template <class Class, class M> detail::member<Class, M> field(const char *name, M Class::*member) {
    static_assert(!std::is_function_v<M>, "a field is a data member, and this is a function");
    sp_field described = detail::describe<std::remove_cv_t<M>>();
    described.name = name;
    return {member, described};
}

/// A field without a name, as those of a Rust tuple struct are.
template <class Class, class M> detail::member<Class, M> field(M Class::*member) { return field(nullptr, member); }

/// Leaves a member out on purpose. Forks copy it, but checksums and saves ignore it, and a load gives it its default.
template <class Class, class M> detail::member<Class, M> skip(M Class::*member) {
    return {member, {nullptr, 0, sizeof(M), SP_SKIPPED, 0, 0}};
}

/// Leaves out all members that are not listed, such as private ones and bit-fields.
inline detail::rest skip_rest() { return {}; }

/// Gives T a name, fields and flags, with `T()` as its default. Call it before T's first use. If any member is listed,
/// all must be listed or skipped. A library that is reloaded must call it again.
template <class T> SPACES_LOCAL sp_type define(text name, std::initializer_list<detail::field_of<T>> fields = {}, uint32_t flags = 0) {
    std::vector<sp_field> all;
    for (const auto &given : fields) all.push_back(given.field);
    if (!all.empty()) {
        if (detail::is_boxed<T> && !std::is_default_constructible_v<T>) {
            throw error(SP_INVALID, detail::name_in(detail::signature_with<T>()) + " needs a default constructor to be loaded");
        }
        if (std::is_polymorphic_v<T>) all.push_back({nullptr, 0, sizeof(void *), SP_SKIPPED, 0, 0});
        if (const auto bytes = detail::value_bytes<T>(); !bytes.empty()) {
            detail::check_coverage(name, bytes, all);
            // All members are accounted for, so turn off the C library's own check. It would mistake the padding before
            // an over-aligned member for a forgotten member.
            all.push_back(detail::field_of<T>(skip_rest()).field);
        }
    }
    return detail::define_type<T>(name, all, flags);
}

}  // namespace spaces

#endif
