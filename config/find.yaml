# analytic, and a detector for each class: see docs/finding.md.
strategy: analytic
find: true
keep_pictures: true
