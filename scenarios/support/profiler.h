// What the scenarios of the OpenACC Profiling Interface share.
#include <acc_prof.h>

static const char *const EVENT_NAMES[] = {
    "none",       "init",        "/init",   "shutdown", "/shutdown", "runtime_shutdown", "create",
    "delete",     "alloc",       "free",    "enter",    "/enter",    "exit",             "/exit",
    "update",     "/update",     "compute", "/compute", "launch",    "/launch",          "upload",
    "/upload",    "download",    "/download", "wait",   "/wait"};

static int is_end(acc_event_t event) { return EVENT_NAMES[event][0] == '/'; }
static int is_start(acc_event_t event) { return event + 1 < acc_ev_last && is_end(event + 1); }

static void register_all(acc_prof_reg reg, acc_prof_callback callback) {
  for (int event = acc_ev_none + 1; event < acc_ev_last; event++)
    reg(event, callback, acc_reg);
}
