// Describes the type of a struct's member to the library, and gives the library access to standard containers and
// similar types.
#ifndef SPACES_CORE_CONTAINERS_HPP
#define SPACES_CORE_CONTAINERS_HPP

#include "types.hpp"

namespace spaces::detail {

template <class T, template <class> class Ask, class = void> constexpr bool has = false;
template <class T, template <class> class Ask> constexpr bool has<T, Ask, std::void_t<Ask<T>>> = true;
template <class T> using key_type = typename T::key_type;
template <class T> using mapped_type = typename T::mapped_type;
template <class T> using hasher = typename T::hasher;
template <class T> using push_back = decltype(std::declval<T &>().push_back(std::declval<typename T::value_type>()));

template <class T> constexpr bool is_string = false;
template <class Traits, class Allocator> constexpr bool is_string<std::basic_string<char, Traits, Allocator>> = true;
template <class T> constexpr bool is_std_array = false;
template <class T, size_t N> constexpr bool is_std_array<std::array<T, N>> = true;
template <class T> constexpr bool is_tuple = false;
template <class... T> constexpr bool is_tuple<std::tuple<T...>> = true;
template <class A, class B> constexpr bool is_tuple<std::pair<A, B>> = true;
template <class T> constexpr bool is_optional = false;
template <class T> constexpr bool is_optional<std::optional<T>> = true;
template <class T> constexpr bool is_optional<std::unique_ptr<T>> = !std::is_array_v<T>;

template <class C> constexpr sp_shape shape_of() {
    if constexpr (is_string<C>) return SP_SHAPE_STRING;
    else if constexpr (is_optional<C>) return SP_SHAPE_OPTIONAL;
    else if constexpr (is_tuple<C>) return SP_SHAPE_TUPLE;
    else if constexpr (!is_container<C>) return 0;
    else if constexpr (has<C, mapped_type>) return SP_SHAPE_MAP;
    else if constexpr (has<C, key_type>) return has<C, hasher> ? SP_SHAPE_UNORDERED_SET : SP_SHAPE_ORDERED_SET;
    else return has<C, push_back> ? SP_SHAPE_LIST : 0;
}

template <class T> void emplace_default(std::optional<T> &optional) { optional.emplace(); }
template <class T> void emplace_default(std::unique_ptr<T> &pointer) {
    static_assert(!std::is_polymorphic_v<T> || std::is_final_v<T>, "a save cannot tell which class this points to: skip it");
    pointer.reset(new T());
}

/// Implements sp_container_functions for the container type C.
template <class C> struct SPACES_LOCAL access {
    static constexpr sp_shape shape = shape_of<C>();

    static size_t length(const void *container) noexcept {
        if constexpr (shape == SP_SHAPE_OPTIONAL) return *static_cast<const C *>(container) ? 1 : 0;
        else return static_cast<const C *>(container)->size();
    }

    static void items(const void *container, const void **out) noexcept {
        const C &all = *static_cast<const C *>(container);
        if constexpr (shape == SP_SHAPE_STRING) {
            *out = all.data();
        } else if constexpr (shape == SP_SHAPE_OPTIONAL) {
            if (all) *out = std::addressof(*all);
        } else if constexpr (shape == SP_SHAPE_MAP) {
            for (const auto &entry : all) {
                *out++ = std::addressof(entry.first);
                *out++ = std::addressof(entry.second);
            }
        } else if constexpr (std::is_same_v<typename C::value_type, bool>) {
            // The items of a vector of bool have no addresses.
            for (const bool item : all) *out++ = item ? "\1" : "";
        } else {
            for (const auto &item : all) *out++ = std::addressof(item);
        }
    }

    static sp_status retain(void *container, const bool *stays) noexcept {
        return guarded([&all = *static_cast<C *>(container), &stays] {
            if constexpr (shape == SP_SHAPE_OPTIONAL) {
                if (!*stays) all.reset();
            } else if constexpr (shape == SP_SHAPE_LIST) {
                C kept;
                for (auto &&item : all) {
                    if (*stays++) kept.push_back(std::move(item));
                }
                all = std::move(kept);
            } else {
                for (auto entry = all.begin(); entry != all.end();) entry = *stays++ ? std::next(entry) : all.erase(entry);
            }
        });
    }

    /// Adds the next item, if `read` has one.
    static bool add(C &all, sp_read_item_fn read, void *context) {
        if constexpr (shape == SP_SHAPE_MAP) {
            auto key = typename C::key_type();
            auto value = typename C::mapped_type();
            if (!read(std::addressof(key), std::addressof(value), context)) return false;
            all.emplace(std::move(key), std::move(value));
        } else {
            auto item = typename C::value_type();
            if (!read(std::addressof(item), nullptr, context)) return false;
            all.insert(all.end(), std::move(item));
        }
        return true;
    }

    static sp_status fill(void *container, sp_read_item_fn read, void *context) noexcept {
        return guarded([&all = *static_cast<C *>(container), read, context] {
            if constexpr (shape == SP_SHAPE_OPTIONAL) {
                emplace_default(all);
                if (!read(std::addressof(*all), nullptr, context)) all.reset();
            } else {
                all.clear();
                while (add(all, read, context)) {}
            }
        });
    }

    static sp_status set_text(void *container, const char *chars, size_t count) noexcept {
        return guarded([&] { static_cast<C *>(container)->assign(chars, count); });
    }

    static sp_container_functions functions() {
        if constexpr (shape == SP_SHAPE_STRING) return {length, items, nullptr, nullptr, set_text};
        else return {length, items, retain, fill, nullptr};
    }
};

template <class M> SPACES_LOCAL sp_field describe();

template <class C>
SPACES_LOCAL sp_field describe_container(sp_shape shape, const std::vector<sp_field> &parts, const sp_container_functions *functions) {
    const std::string key = key_of<C>();
    const sp_container_desc desc{sizeof desc, key.c_str(),  shape,        0,             sizeof(C),
                                 alignof(C),  parts.data(), parts.size(), &this_library, functions};
    return {nullptr, 0, sizeof(C), SP_CONTAINER, result<sp_type>(sp_container_define, &desc), 0};
}

template <class Element> sp_field describe_array(size_t count) {
    sp_field field = describe<Element>();
    if (field.count > 0) field = describe_container<Element>(SP_SHAPE_ALIAS, {field}, nullptr);
    field.size *= count;
    field.count = count;
    return field;
}

template <class Whole, class Part> size_t offset_in(const Whole &whole, const Part &part) {
    return size_t(reinterpret_cast<const char *>(std::addressof(part)) - reinterpret_cast<const char *>(std::addressof(whole)));
}

template <class Tuple, size_t... I> sp_field describe_tuple(std::index_sequence<I...>) {
    const Tuple sample{};
    std::vector<sp_field> parts{describe<std::remove_cv_t<std::tuple_element_t<I, Tuple>>>()...};
    ((parts[I].offset = offset_in(sample, std::get<I>(sample))), ...);
    return describe_container<Tuple>(SP_SHAPE_TUPLE, parts, nullptr);
}

template <class C> std::vector<sp_field> parts_of() {
    if constexpr (is_string<C>) return {};
    else if constexpr (is_optional<C>) return {describe<bare<decltype(*std::declval<C &>())>>()};
    else if constexpr (has<C, mapped_type>) return {describe<typename C::key_type>(), describe<typename C::mapped_type>()};
    else return {describe<typename C::value_type>()};
}

template <class M> constexpr sp_kind kind_of() {
    if constexpr (std::is_enum_v<M>) return kind_of<std::underlying_type_t<M>>();
    else if constexpr (std::is_same_v<M, bool>) return SP_BOOL;
    else if constexpr (std::is_same_v<M, entity>) return SP_ENTITY;
    else if constexpr (std::is_floating_point_v<M>) return SP_FLOAT;
    else if constexpr (std::is_integral_v<M>) return std::is_signed_v<M> ? SP_INT : SP_UINT;
    else return SP_STRUCT;
}

template <class M> SPACES_LOCAL sp_field describe_struct() {
    sp_type type = known_type<M>;
    if (type == 0 && sp_type_find(key_of<M>().c_str(), &type) != SP_OK) {
        throw error(SP_INVALID, name_in(signature_with<M>()) + " has not been defined: define it with its fields before "
                                                               "the types that hold it, or skip the member");
    }
    return {nullptr, 0, sizeof(M), SP_STRUCT, type, 0};
}

/// A field for a member of type M, with no name or offset yet.
template <class M> sp_field describe() {
    if constexpr (std::is_pointer_v<M>) {
        static_assert(never<M>, "a pointer cannot be saved or compared: use spaces::skip");
        return {};
    } else if constexpr (std::rank_v<M> == 1 && std::is_same_v<std::remove_extent_t<M>, char>) {
        return {nullptr, 0, sizeof(M), SP_TEXT, 0, 0};
    } else if constexpr (std::is_array_v<M>) {
        using Element = std::remove_all_extents_t<M>;
        constexpr size_t element_size = sizeof(Element);
        return describe_array<Element>(sizeof(M) / element_size);
    } else if constexpr (is_std_array<M>) {
        return describe_array<typename M::value_type>(std::tuple_size_v<M>);
    } else if constexpr (is_tuple<M>) {
        return describe_tuple<M>(std::make_index_sequence<std::tuple_size_v<M>>());
    } else if constexpr (shape_of<M>() != 0) {
        const sp_container_functions functions = access<M>::functions();
        return describe_container<M>(shape_of<M>(), parts_of<M>(), &functions);
    } else if constexpr (kind_of<M>() == SP_STRUCT) {
        return describe_struct<M>();
    } else {
        return {nullptr, 0, sizeof(M), kind_of<M>(), 0, 0};
    }
}

}  // namespace spaces::detail

#endif
