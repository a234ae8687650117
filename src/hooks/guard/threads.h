/* Ends a process whose own last thread has ended, though LTTng's threads live on. */
#pragma once

/* The main thread calls this as it ends. The process will exit once the others have ended too. */
void st_guard_exit_after_others(void);
