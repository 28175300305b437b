// Enough to bind a function that takes no tensor. The real header takes half a minute to compile,
// and a test of confinement builds with it.
#include <pybind11/pybind11.h>

namespace torch {
template <class Function> Function *wrap_pybind_function(Function *function) { return function; }
}
