latnet u
