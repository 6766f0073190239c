// The spin-waits of spin.h, as -O2 compiles them.
//@ flags: -pthread -O2
//@ stdout: total 30, level 3, guarded 3
//@ explore: 12
#include "spin.h"
