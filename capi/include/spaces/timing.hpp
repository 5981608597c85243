// When systems run: their order, their rates and their states.
#ifndef SPACES_TIMING_HPP
#define SPACES_TIMING_HPP

#include "core.hpp"

namespace spaces {

/// Says when one system of a schedule runs: `spaces::timing(schedule, "think").before("draw").every(0.1f)`.
///
/// A state is a resource whose type is an enum that was given to `define_state`.
class timing {
public:
    timing(sp_schedule schedule, std::string system) : schedule_(schedule), system_(std::move(system)) {}

    const timing &before(text other) const { return apply(sp_system_before, other); }
    const timing &after(text other) const { return apply(sp_system_after, other); }
    /// Runs the system at a fixed rate: once for every `seconds` of a space's time, however long the steps are.
    const timing &every(float seconds) const { return apply(sp_system_every, seconds); }
    template <class State> const timing &in_state(State state) const { return apply(sp_system_in_state, detail::id<State>(), int64_t(state)); }
    template <class State> const timing &on_enter(State state) const { return apply(sp_system_on_enter, detail::id<State>(), int64_t(state)); }
    template <class State> const timing &on_exit(State state) const { return apply(sp_system_on_exit, detail::id<State>(), int64_t(state)); }

private:
    template <class Function, class... A> const timing &apply(Function function, A... arguments) const {
        check(function(schedule_, system_.c_str(), arguments...));
        return *this;
    }

    sp_schedule schedule_;
    std::string system_;
};

/// Defines an enum for use as a state. Checksums and saves see its integer value.
template <class State> SPACES_LOCAL sp_type define_state(text name) {
    static_assert(std::is_enum_v<State>, "a state is an enum");
    const sp_kind kind = std::is_signed_v<std::underlying_type_t<State>> ? SP_INT : SP_UINT;
    return detail::define_type<State>(name, {{nullptr, 0, sizeof(State), kind, 0, 0}}, 0);
}

inline void set_time_scale(space_ref space, float scale) { check(sp_set_time_scale(space, scale)); }

}  // namespace spaces

#endif
