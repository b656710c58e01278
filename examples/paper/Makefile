CAUSALDSL ?= causaldsl

paper.pdf: paper.tex step.tex diagram.tex
	pdflatex -interaction=nonstopmode -halt-on-error paper.tex

step.tex: smoking.scm
	$(CAUSALDSL) identify smoking.scm -q effect --assumptions -o $@

diagram.tex: smoking.scm
	$(CAUSALDSL) draw smoking.scm -o $@
