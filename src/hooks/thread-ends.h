/* thread-ends.c follows each thread to its end, for the guard and for the library of --waits. */
#pragma once

/* Each library defines this. The calling thread ends, in whatever way, and has run its cleanup. */
void st_hooks_thread_ends(void);
