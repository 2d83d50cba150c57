# forest.yml:1: found nothing; expected a flashforest manifest, with the keys version and models
