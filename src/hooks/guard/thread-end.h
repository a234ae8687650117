/* Records the end of a thread, for which LTTng has no event. */
#pragma once

/* The calling thread will record its end, after its cleanup handlers have run. */
void st_guard_watch_thread(void);
