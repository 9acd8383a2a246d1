// Compiled once for each instruction set, with GRANTFREE_VARIANT as its name. It must use no
// function template of Eigen or the standard library: the linker would keep one copy for all.

#include "kernels/cholesky.hpp"
#include "kernels/denoise.hpp"
#include "kernels/products.hpp"
#include "kernels/rounded_products.hpp"

namespace grantfree::kernels {
namespace {

template <class Real>
constexpr Table<Real> table{lanes<Real> / 2,     multiply<Real>,  dots<Real>,     transpose<Real>,
                            mix<Real>,           inner<Real>,     combine<Real>,  evidence<Real>,
                            mode_evidence<Real>, posterior<Real>, factorize<Real>};

}  // namespace

const Variant GRANTFREE_VARIANT{
    GRANTFREE_VARIANT_NAME,
    table<float>,
    table<double>,
    {round_rows,
     narrow,
     {fast_pairs, correlate_across<add_products>, correlate_along<add_products>},
     {fused_pairs, correlate_across<add_byte_products>, correlate_along<add_byte_products>},
     accumulate}};

}  // namespace grantfree::kernels
