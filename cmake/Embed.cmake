# A script that writes embedded.cc, with the text of each source under ROOT/FOLDER.

file(GLOB_RECURSE paths RELATIVE ${ROOT} ${ROOT}/${FOLDER}/*.cc ${ROOT}/${FOLDER}/*.h ${ROOT}/${FOLDER}/*.js)
foreach(path ${paths})
  file(READ ${ROOT}/${path} text)
  string(APPEND rows "{\"${path}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE embedded.cc "#include \"backends/cpu/export/sources.h\"
std::vector<rabbet::cpu::Source> rabbet::cpu::support_sources() { return {${rows}}; }
")
