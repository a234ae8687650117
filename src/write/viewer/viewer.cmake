foreach(file index.html page.css format.js list.js overview.js site.js pointer.js
		perfetto.js lines.js page.js)
	string(MAKE_C_IDENTIFIER "st_viewer_${file}" symbol)
	st_embed(${symbol} page/${file})
endforeach()
