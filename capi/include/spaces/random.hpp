// The random numbers that belong to a space, and fork and save with it.
#ifndef SPACES_RANDOM_HPP
#define SPACES_RANDOM_HPP

#include "core.hpp"

namespace spaces {

/// A space's random number generator. It also works with <random> and `std::shuffle`, but only its own functions give
/// the same numbers with every standard library.
class dice {
public:
    using result_type = uint64_t;

    explicit dice(space_ref space) : space_(space) {}
    void seed(uint64_t number) const { check(sp_random_seed(space_, number)); }
    /// From `low` to `high`, both included.
    int64_t between(int64_t low, int64_t high) const { return detail::result<int64_t>(sp_random_int, space_, low, high); }
    /// At least 0 and less than 1.
    float fraction() const { return detail::result<float>(sp_random_float, space_); }

    result_type operator()() const { return detail::result<uint64_t>(sp_random_bits, space_); }
    // The parentheses keep the `min` and `max` macros of <windows.h> from expanding here.
    static constexpr result_type(min)() { return 0; }
    static constexpr result_type(max)() { return UINT64_MAX; }

private:
    sp_space space_;
};

}  // namespace spaces

#endif
