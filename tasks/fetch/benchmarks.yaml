# The files of each benchmark, or benchmark/subset, as [bytes, SHA-256]. `from` is a GitHub repository, commit and
# folder. Where no checksum is known, the commit alone fixes the content.

umls:
  - from: yao8839836/kg-bert/0b8f625108efcb9b43603b6840f2548ff3d3c973/data/umls
    files:
      train.tsv: [260013, "873ef4925516b83e7f6f8cc02b4be51d848828710a7f65a956f0ac4a9e452f35"]
      dev.tsv: [32963, "025c98f8a4891e2a6582ec5b40ee0d904031edad9c52554522f4b7904820c98e"]
      test.tsv: [32968, "a7eb529a3d2810fcc96341ccc97c625a5e202f8389673aa6bd317eeebbb79014"]
      entity2text.txt: [5033, "c6438aafd894917cefe73ea75fc20743d18f4226ebc85a2f43758ff3f77330b9"]
      relation2text.txt: [1062, "f5c5eddf696c52fc3c435ac031a4a0b06e00cc09116613db6a835d02d610123c"]
      entity2textlong.txt: [194659, "cb4eccdebf5bfc73adc2db0fc582d215256aa11d789d3a16a6c0649f338f5fe3"]
wn11:
  - from: yao8839836/kg-bert/0b8f625108efcb9b43603b6840f2548ff3d3c973/data/WN11
    files:
      train.tsv: [4917166, "1a49d78c8bbd2285514f7aaa4d5c9390c1fbb4fdd7151013d8285b01420b4651"]
      dev.tsv: [244270, "c98b66ad43717096069551df27b4261f5ddf336d6c742848b52d5f17c3bfaaa0"]
      test.tsv: [991855, "ebcf1c6f84d5f27c85e173f399ae7c4755fd582a0d95c7173369f6ca539c9f0f"]
      entity2text.txt: [1035441, "1d24b57a5f9f357e55d7f0b50c7ccc490c1fa4c3c7e05114774e3d3d6ef13ea8"]
      relation2text.txt: [310, "5c70b04e6c7e1801a3f6dc2bbc88ebf7fbdb4777fa4f60ec2deffb84e56d8364"]
wn18rr:
  - from: yao8839836/kg-bert/0b8f625108efcb9b43603b6840f2548ff3d3c973/data/WN18RR
    files:
      train.tsv: [3135377, "038612e783c215ee5f3ca9fbfca27b8d0739be1028fe4ee7c174aecf0b83d5df"]
      dev.tsv: [110415, "453ce7202afa58094a04d2b1560ee2b02660f1c260b32ce6651c8ccedd1028ab"]
      test.tsv: [113180, "0383bceaaa1096cf3c03ec021ed0048068e2355dbfc0239b292cefdac821cec5"]
      entity2text.txt: [4086439, "8f5c6f11753dafa879917b9bdf73d398ceb3bd4bed8d5553177e1e0f2c37521f"]
      relation2text.txt: [370, "91b1de5585d686ed31498d50f1c4eed44ba9486dffbbcc0c28927ac884184918"]
fb15k-237:
  - from: yao8839836/kg-bert/0b8f625108efcb9b43603b6840f2548ff3d3c973/data/FB15k-237
    files:
      train.tsv: [21277292, "6e4c2782169af21e9743f3b1d200886f5d595bf6bc504ec1351720949c5cdfae"]
      dev.tsv: [1303101, "cf6309010852f6a8d47a45df830a426415d1ee6f7a3970a8376ff1fb81db4a5c"]
      test.tsv: [1519499, "5711cf41623ceb4eacc50eb6108a3ca6565c7492e3caaf82a3e355cc660d1574"]
      entity2text.txt: [392383, "16beedcfad3d32696e8b0b98cfa0f5eeb144f5142225f227a64fd9ce37447da5"]
      relation2text.txt: [29130, "4bf7cb6ea0ac09b17ad210889f723be5e079669f6ae5d507787e1320bbaa0f72"]
      entity2textlong.txt: [null, null]
dbpedia50:
  - from: ZhenfengLei/KGDatasets/3f8c12defd62c94cc512a693228906b019ff73b9/DBpedia50
    files:
      train.txt: [1420261, "3d92c1de3621bc31b9eea37b0929d17fe4db41ab364c0b2182cceb8c66545699"]
      valid.txt: [17761, "f4b9d0cc5985146258cf4ebdbcd1575339003d43c35392a3f6f72e19e19bb97c"]
      test.txt: [484259, "aa3ad37e9cb0982190a7f71e1d7cc701e03a8ec6a11ed51d23729fb0eaee1a52"]
codex/codex-s:
  - from: tsafavi/codex/3132e426c2a6b643b70bad679905a3a6270be440/data
    files:
      triples/codex-s/train.txt: [615428, "64f93b7f314f3936a6f65739721429db3f6a7c8f5a1e1104ec3bb544f7434f59"]
      triples/codex-s/valid.txt: [34323, "3831c0e57daef03c3a18cdd1a72e370b496f696c5218883d35c7d2ab8a6a772c"]
      triples/codex-s/test.txt: [34252, "27127fcb34688c4778e88a39ef3c9b540807da846021e9d9685660ac1838aca1"]
      triples/codex-s/valid_negatives.txt: [32801, "c1d84860d6ee786419f1f118d0e9479c6614283b3e267afc158734389036901f"]
      triples/codex-s/test_negatives.txt: [32627, "d3fb32c41f3be26d09484ace571965806f1ade0ca712551b0de684c283cdbb22"]
      relations/en/relations.json: [10698, "2b467fab26430a0500e5fe82cdb9b3c4fbcfda01827ff3bfa833dc5470ad92f7"]
      types/entity2types.json: [1749871, "9c3797961498fc312a6d62c798b250c3ad501578a8ac07c0829a2862c627a878"]
      entities/en/entities.json: [null, null]
      entities/en/extracts.zip: [null, null]
codex/codex-m:
  - from: tsafavi/codex/3132e426c2a6b643b70bad679905a3a6270be440/data
    files:
      triples/codex-m/train.txt: [3660213, "d99c3437ab51690391a26d96976adf6e5494dba7ef6902e77000551bfa566556"]
      triples/codex-m/valid.txt: [203470, "11c323096367354940846b9ed940c5dabddc1d20a70474222babe7e7fd28b28d"]
      triples/codex-m/test.txt: [203693, "0575ce05e4ce915e395bb4f708e8df9547989dd4c8c71407cbfd78c19daffcf7"]
      triples/codex-m/valid_negatives.txt: [189665, "454a4f66ae85495e6e7df0a9f591ed3b8b6efbbcca515414cb641a28625cbcb2"]
      triples/codex-m/test_negatives.txt: [189932, "7caaf71f7a85fbd915dce8199f5b1e1744ead58e0675549fcb01c60599944648"]
      relations/en/relations.json: [10698, "2b467fab26430a0500e5fe82cdb9b3c4fbcfda01827ff3bfa833dc5470ad92f7"]
      types/entity2types.json: [1749871, "9c3797961498fc312a6d62c798b250c3ad501578a8ac07c0829a2862c627a878"]
      entities/en/entities.json: [null, null]
      entities/en/extracts.zip: [null, null]
grail/WN18RR_v1:
  - from: kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data
    files:
      WN18RR_v1/train.txt: [213160, "4cc72d4fdcc8206e208e1f59f3c778be5de4a68cfe76776d15245b0d2c08d396"]
      WN18RR_v1/valid.txt: [24758, "5cebd29da8ada35ac73b6875329884cdf83943ddea454e9f70cc43b423ea479b"]
      WN18RR_v1_ind/train.txt: [67372, "7d1b73c5994e9aa816b34e33ee10707656803ba6b8a0f6066cae7ddc04f87553"]
      WN18RR_v1_ind/test.txt: [8101, "6df8c00a2e0cf1a4b484ac638c081198926fcbc411ce2e12ccc79d432eead269"]
  - from: yao8839836/kg-bert/0b8f625108efcb9b43603b6840f2548ff3d3c973/data/WN18RR
    into: text/WN18RR/
    files:
      entity2text.txt: [4086439, "8f5c6f11753dafa879917b9bdf73d398ceb3bd4bed8d5553177e1e0f2c37521f"]
      relation2text.txt: [370, "91b1de5585d686ed31498d50f1c4eed44ba9486dffbbcc0c28927ac884184918"]
grail/WN18RR_v2:
  - from: kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data
    files:
      WN18RR_v2/train.txt: [607710, "a14a902df92e32f4aeb65761560072a007ae915308bb8a7a03c58dc1e9c2a9ad"]
      WN18RR_v2/valid.txt: [73166, "2d3f6703d87fe1605f636736f0e848d9750b8e1593bd41101554ecbb41a1d836"]
      WN18RR_v2_ind/train.txt: [160235, "8dc9bb459e6306737a083b15698ed1420ce8dc57e27f8a42ab7b90c26dfc5154"]
      WN18RR_v2_ind/test.txt: [18191, "3b3942ce7665f1a6667721f5eab946bde79a5929f1996c5af16e0b092a5084bb"]
  - from: yao8839836/kg-bert/0b8f625108efcb9b43603b6840f2548ff3d3c973/data/WN18RR
    into: text/WN18RR/
    files:
      entity2text.txt: [4086439, "8f5c6f11753dafa879917b9bdf73d398ceb3bd4bed8d5553177e1e0f2c37521f"]
      relation2text.txt: [370, "91b1de5585d686ed31498d50f1c4eed44ba9486dffbbcc0c28927ac884184918"]
grail/fb237_v1:
  - from: kkteru/grail/2a3dffa719518e7e6250e355a2fb37cd932de91e/data
    files:
      fb237_v1/train.txt: [306475, "74ef3120fe38a22e5131064d23108b88a8d339496057fa8467d80dcda8f1cec1"]
      fb237_v1/valid.txt: [35308, "d4c2698d7dc36c0dc39ffb3d810caeafe530d779bf9f6451fac2027f41c2ff6d"]
      fb237_v1_ind/train.txt: [147145, "049829f7047ecf0e0bff0769efca31bc7f811f760c4ffcb20a5680f789b00c61"]
      fb237_v1_ind/test.txt: [14846, "c79d39372be30a3864cfe5094b3022f38b57d88c351dbbfa2d9e7f3368ac23aa"]
  - from: yao8839836/kg-bert/0b8f625108efcb9b43603b6840f2548ff3d3c973/data/FB15k-237
    into: text/fb237/
    files:
      entity2text.txt: [392383, "16beedcfad3d32696e8b0b98cfa0f5eeb144f5142225f227a64fd9ce37447da5"]
      relation2text.txt: [29130, "4bf7cb6ea0ac09b17ad210889f723be5e079669f6ae5d507787e1320bbaa0f72"]
      entity2textlong.txt: [null, null]
