# It runs inside traced programs too, so it has neither GLib nor a sanitizer.
file(GLOB ctf_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c")
add_library(ctf STATIC ${ctf_sources})
target_include_directories(ctf PUBLIC "${PROJECT_SOURCE_DIR}/src")
target_compile_options(ctf PRIVATE -O2)
target_link_libraries(core PUBLIC ctf)
