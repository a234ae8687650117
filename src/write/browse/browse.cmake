# Without ncurses, the sink only says how to get it.
if(NOT ST_WITH_NCURSES)
	file(GLOB browser_sources "${CMAKE_CURRENT_LIST_DIR}/*.c")
	list(FILTER browser_sources EXCLUDE REGEX "/writer\\.c$")
	set_source_files_properties(${browser_sources} PROPERTIES HEADER_FILE_ONLY ON)
endif()
