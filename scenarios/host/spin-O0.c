// The spin-waits of spin.h, as -O0 compiles them.
//@ flags: -pthread -O0
//@ stdout: total 30, level 3, guarded 3
//@ explore: 12
#include "spin.h"
