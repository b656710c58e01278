tiers age < smoking < cancer
cancer -> age
tiers a, a
smoking -> tar
forbid smoking -> tar
forbid age <-> tar
tiers cancer < smoking
