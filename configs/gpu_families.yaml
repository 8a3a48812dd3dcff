# TheRock's families, by which it names its wheels and runners. This table is built in.
# An architecture that no pattern matches, such as gfx90a or gfx1151, is a family of its own.
gfx94X-dcgpu: gfx94?
gfx950-dcgpu: gfx950
gfx101X-dgpu: gfx101?
gfx103X-all: gfx103?
gfx110X-all: gfx110?
gfx120X-all: gfx120?
gfx125X-dcgpu: gfx125?
