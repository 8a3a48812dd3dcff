# In order: each may use only those before it.
add_subdirectory(store)
