// Queries: deriving one from a function's parameters or a list of types, and looping over the rows that match.
#ifndef SPACES_CORE_QUERY_HPP
#define SPACES_CORE_QUERY_HPP

#include <map>
#include <mutex>

#include "types.hpp"

namespace spaces {

/// Filters, as parameters of a function or in a list of types. `added` and `changed` need a tracked type.
template <class T> struct with {};
template <class T> struct without {};
template <class T> struct added {};
template <class T> struct changed {};

/// The run of rows that a query is visiting. Take it as a parameter to read `delta`, the step's length in seconds.
using chunk = sp_chunk;

class space_ref;

namespace detail {

/// Maps one parameter type to its query term, and fetches its argument from a row. A `usage` of 0 means that it needs
/// no term.
template <class P, class B = bare<P>> struct parameter {
    static_assert(!std::is_rvalue_reference_v<P>, "a query cannot move a component out: take T &, const T & or T");
    static constexpr bool writes = std::is_lvalue_reference_v<P> && !std::is_const_v<std::remove_reference_t<P>>;
    static constexpr sp_usage usage = writes && !is_marker<B> ? SP_WRITE : SP_READ;
    static sp_term term() { return {id<B>(), usage, size_of<B>}; }
    static auto &get(const sp_chunk &, void *column, size_t row) {
        return value_at<std::conditional_t<writes, B, const B>>(column, row);
    }
};
template <class P, class T> struct parameter<P, T *> {
    static constexpr sp_usage usage = std::is_const_v<T> || is_marker<bare<T>> ? SP_READ_IF_PRESENT : SP_WRITE_IF_PRESENT;
    static sp_term term() { return {id<T>(), usage, size_of<bare<T>>}; }
    static T *get(const sp_chunk &, void *column, size_t row) { return column ? std::addressof(value_at<T>(column, row)) : nullptr; }
};

template <class Filter, class T, sp_usage Usage> struct filter {
    static constexpr sp_usage usage = Usage;
    static sp_term term() { return {id<T>(), usage, 0}; }
    static Filter get(const sp_chunk &, void *, size_t) { return {}; }
};
template <class P, class T> struct parameter<P, with<T>> : filter<with<T>, T, SP_WITH> {};
template <class P, class T> struct parameter<P, without<T>> : filter<without<T>, T, SP_WITHOUT> {};
template <class P, class T> struct parameter<P, added<T>> : filter<added<T>, T, SP_ADDED> {};
template <class P, class T> struct parameter<P, changed<T>> : filter<changed<T>, T, SP_CHANGED> {};

struct no_term {
    static constexpr sp_usage usage = 0;
    static sp_term term() { return {}; }
};
template <class P> struct parameter<P, entity> : no_term {
    static entity get(const sp_chunk &chunk, void *, size_t row) {
        const uint64_t index = chunk.indices[row];
        // Testing for the usual stride as a constant lets the compiler make a version of the loop that has no
        // multiplication.
        const uint16_t generation = chunk.generation_stride == 4 ? chunk.generations[index * 4] : chunk.generations[index * chunk.generation_stride];
        return {index << 16 | generation, chunk.entity_space};
    }
};
template <class P> struct parameter<P, sp_chunk> : no_term {
    static const sp_chunk &get(const sp_chunk &chunk, void *, size_t) { return chunk; }
};
template <class P> struct parameter<P, space_ref> : no_term {
    static bare<P> get(const sp_chunk &chunk, void *, size_t) { return chunk.space; }
};

/// The query for a list of parameter types.
template <class... P> struct signature {
    using columns = std::array<void *, sizeof...(P)>;
    static constexpr bool sees_changes = ((parameter<P>::usage >= SP_ADDED) || ...);

    static std::vector<sp_term> terms() {
        std::vector<sp_term> all;
        ((parameter<P>::usage ? all.push_back(parameter<P>::term()) : void()), ...);
        return all;
    }

    static sp_query create(const char *name) {
        const std::vector<sp_term> all = terms();
        return result<sp_query>(sp_query_create, name, all.data(), all.size());
    }

    static columns columns_of([[maybe_unused]] const sp_chunk &chunk) {
        [[maybe_unused]] size_t term = 0;
        return {(parameter<P>::usage ? chunk.columns[term++] : nullptr)...};
    }

    template <size_t I> static decltype(auto) get(const sp_chunk &chunk, const columns &all, size_t row) {
        return parameter<std::tuple_element_t<I, std::tuple<P...>>>::get(chunk, std::get<I>(all), row);
    }
    template <size_t I> using item = decltype(get<I>(std::declval<const sp_chunk &>(), {}, 0));

    /// The position in the whole list of the parameter that has index `wanted` once the filters are left out.
    static constexpr size_t position_of_item(size_t wanted) {
        const bool is_item[] = {(parameter<P>::usage < SP_WITH)..., true};
        size_t position = 0;
        while (!is_item[position] || wanted-- > 0) position++;
        return position;
    }
    template <size_t... I> static std::index_sequence<position_of_item(I)...> positions_of_items(std::index_sequence<I...>);

    using everything = std::index_sequence_for<P...>;
    using items = decltype(positions_of_items(std::make_index_sequence<(size_t(0) + ... + (parameter<P>::usage < SP_WITH))>()));
};

/// The query for a signature without change filters. It has no state, so one query is made and shared by all callers.
template <class Signature> SPACES_LOCAL sp_query shared_query() {
    static const sp_query query = Signature::create("");
    return query;
}

/// The query for one function with change filters. `address` distinguishes function pointers of the same type. The
/// library refuses two queries with one name in a space. So the query is cached: each call with this function reuses
/// it, and only another function with the same name is refused.
template <class Signature, class Function> SPACES_LOCAL sp_query named_query(const char *name, uintptr_t address) {
    static std::mutex mutex;
    static std::map<std::pair<std::string, uintptr_t>, owner<sp_query, sp_query_destroy>> all;
    const std::lock_guard<std::mutex> lock(mutex);
    auto key = std::make_pair(std::string(name ? name : ""), address);
    auto found = all.find(key);
    if (found == all.end()) {
        owner<sp_query, sp_query_destroy> query;
        query.handle = Signature::create(name);
        found = all.emplace(std::move(key), std::move(query)).first;
    }
    return found->second.handle;
}

/// Calls a function for each row of a chunk. Its arguments are the signature's parameters at `Positions`.
template <class Signature, class Positions> struct loop;
template <class Signature, size_t... I> struct loop<Signature, std::index_sequence<I...>> : Signature {
    using signature_type = Signature;
    template <class Function> static constexpr bool fits = std::is_invocable_v<Function &, typename Signature::template item<I>...>;

    template <class Function> static sp_status each(const sp_chunk *given, void *user) noexcept {
        static_assert(fits<Function>, "the function cannot be called with what the query gives");
        return guarded([&] {
            if constexpr (fits<Function>) {
                // Local copies cannot alias the components, so the compiler can keep them in registers.
                const sp_chunk chunk = *given;
                [[maybe_unused]] const auto columns = Signature::columns_of(chunk);
                Function &function = *static_cast<Function *>(user);
                // GCC does not unroll by itself, and a short body that it cannot vectorise would spend much of its time looping.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC unroll 2
#endif
                for (size_t row = 0; row < chunk.count; row++) function(Signature::template get<I>(chunk, columns, row)...);
            }
        });
    }
};

/// In a list of types, a component stands for a reference to it.
template <class T> using listed = std::conditional_t<std::is_pointer_v<T>, T, T &>;
template <class... P> using loop_of_parameters = loop<signature<P...>, typename signature<P...>::everything>;
template <class... T> using loop_of_types = loop<signature<listed<T>...>, typename signature<listed<T>...>::items>;

template <class R, class... P> loop_of_parameters<P...> deduce_call(R (*)(P...));
template <class R, class C, class... P> loop_of_parameters<P...> deduce_call(R (C::*)(P...));
template <class R, class C, class... P> loop_of_parameters<P...> deduce_call(R (C::*)(P...) const);
template <class Function> auto deduce(int) -> decltype(deduce_call(&Function::operator()));
template <class Function> auto deduce(long) -> decltype(deduce_call(std::declval<Function>()));
template <class Function> void deduce(...);

template <class Function, class... T> auto choose_loop() {
    if constexpr (sizeof...(T) > 0) {
        return loop_of_types<T...>();
    } else if constexpr (std::is_void_v<decltype(deduce<Function>(0))>) {
        static_assert(never<Function>, "a generic or overloaded function needs a list of types, as in each<Position, const Velocity>(function)");
    } else {
        return decltype(deduce<Function>(0))();
    }
}

/// The loop for a function. It comes from the list of types if there is one, and otherwise from the function's
/// parameters. It is void after a static_assert has failed, so that callers can skip code that would add more compiler
/// errors.
template <class Function, class... T> using loop_for = decltype(choose_loop<Function, T...>());

}  // namespace detail

/// The rows of a query in one space, for a range-for. Each row is a tuple of the listed types, without the filters.
/// While the loop runs, changes of structure (spawns, despawns, and added or removed components) must be deferred, as
/// in `each`. Change filters count all rows as seen, even if the loop is left early.
template <class... T> class rows {
    using signature = detail::signature<detail::listed<T>...>;

public:
    struct sentinel {};

    class iterator {
    public:
        iterator(sp_query query, sp_space space) {
            // Open into a local variable. If the address of a member escaped to the library, the compiler would keep
            // the whole iterator in memory and not in registers.
            sp_view opened;
            check(sp_query_open(query, space, &opened));
            view_ = opened;
            enter_chunk();
        }
        iterator(const iterator &) = delete;
        /// Runs the commands that the loop has deferred, and throws if one fails.
        ~iterator() noexcept(false) {
            const sp_status status = sp_query_close(view_);
            if (status != SP_OK && std::uncaught_exceptions() == exceptions_) check(status);
        }

        bool operator!=(sentinel) const { return position_ != view_.count; }
        bool operator==(sentinel) const { return position_ == view_.count; }
        auto operator*() const { return row(typename signature::items()); }
        // GCC splits the range-for into an outer loop over chunks and an inner loop over rows, and vectorises the inner
        // one. It does so only while `!=` reads nothing that changes from row to row, and every way out of a chunk
        // resets `row_`. The range-for benchmark in capi/bench/run shows whether that still holds.
        iterator &operator++() {
            if (++row_ == count_) {
                position_++;
                enter_chunk();
            }
            return *this;
        }

    private:
        template <size_t... I> auto row(std::index_sequence<I...>) const {
            return std::tuple<typename signature::template item<I>...>(signature::template get<I>(*chunk_, columns_, row_)...);
        }

        void enter_chunk() {
            row_ = 0;
            if (position_ == view_.count) return;
            chunk_ = view_.chunks[position_];
            columns_ = signature::columns_of(*chunk_);
            count_ = chunk_->count;
        }

        sp_view view_;
        const sp_chunk *chunk_ = nullptr;
        typename signature::columns columns_{};
        size_t position_ = 0, row_ = 0, count_ = 0;
        int exceptions_ = std::uncaught_exceptions();
    };

    rows(sp_query query, sp_space space) : query_(query), space_(space) {}
    iterator begin() const { return {query_, space_}; }
    sentinel end() const { return {}; }

private:
    sp_query query_;
    sp_space space_;
};

/// A named query, which may have change filters. Each space remembers under the name which changes the query has seen.
///
///     spaces::query<spaces::entity, const Health, spaces::changed<Health>> hurt("hurt");
///     for (auto [entity, health] : hurt.view(arena)) ...
template <class... T> class query {
    using loop = detail::loop_of_types<T...>;

public:
    explicit query(text name) { own_.handle = loop::create(name); }
    operator sp_query() const { return own_.handle; }

    rows<T...> view(sp_space space) const & { return {own_.handle, space}; }
    /// A temporary query would be gone before its loop began.
    void view(sp_space) && = delete;

    template <class Function> void each(sp_space space, Function function) const {
        check(sp_query_each(own_.handle, space, loop::template each<Function>, &function));
    }

private:
    detail::owner<sp_query, sp_query_destroy> own_;
};

}  // namespace spaces

#endif
