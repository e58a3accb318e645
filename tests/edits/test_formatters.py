"""Blame, review and undo, through real formatters."""

import re
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest

from tests.support import BIN


class Sample(NamedTuple):
    name: str
    formatter: list[str]
    """The command that formats the files which follow it in place."""
    text: str
    agents_edits: dict[str, str]
    persons_edits: dict[str, str]


PYTHON = Sample(
    "cart.py",
    [f"{BIN}/ruff", "format", "--isolated", "--no-cache", "--quiet"],
    """\
import json,os
from decimal import Decimal,ROUND_HALF_UP
RATES={'de':Decimal('0.19'),'fr':Decimal('0.20'),'nl':Decimal('0.21'),'ch':Decimal('0.081'),'se':Decimal('0.25')}
LIMIT=1E3
class Cart :
  '''What a customer is about to buy.'''
  def __init__(self,owner,country='de') :
    self.owner=owner; self.country=country
    self.items=[ ]
  def add(self,name,price,count = 1):
    if(count<1): raise ValueError('count must be positive')
    self.items.append({'name':name,'price':Decimal(price),'count':count})
  def net(self):
    return sum(item['price']*item['count']
       for item in self.items)
  def gross(self):
    total=self.net()*(1+RATES[self.country])
    return total.quantize(Decimal('0.01'),rounding=ROUND_HALF_UP)



  def is_large(self) :
    return (self.net()>LIMIT)
def load(path):
  #One cart to a file.
  with open(os.path.expanduser(path)) as file: data=json.load(file)
  cart=Cart(data['owner'],
            data['country'])
  for row in data['items']:
    cart.add(row['name'],row['price'],row['count'])
  return cart
def describe(cart):
  return '%s owes %s'%(cart.owner,cart.gross())
""",
    {
        "    self.items=[ ]\n": "    self.items=[ ]\n    self.coupons={ }\n",
        "    total=self.net()*(1+RATES[self.country])\n": (
            "    total=max(self.net()-sum(self.coupons.values()),Decimal('0'))"
            "*(1+RATES[self.country])+self.shipping_for(self.country,express=False)\n"
        ),
        "def load(": (
            "  def redeem(self,code,worth):\n"
            "    if code in self.coupons: raise KeyError('already redeemed')\n"
            "    self.coupons[code]=Decimal(worth)\n"
            "def load("
        ),
        "  #One cart to a file.\n": "",
    },
    {
        "LIMIT=1E3": "LIMIT=5E3",
        "def describe(cart):\n": "def describe(cart):\n  assert cart.items,'it is empty'\n",
    },
)

JAVASCRIPT = Sample(
    "cart.js",
    [f"{sys.prefix}/javascript/node_modules/.bin/prettier", "--no-config", "--write"],
    """\
import {readFile} from 'node:fs/promises'
const RATES={'de':.19,'fr':0.20,'nl':0.21,'ch':0.081,'se':0.25,'dk':0.25,'it':0.22,'es':0.21}
const LIMIT=1E3
export class Cart{
    constructor(owner,country='de'){
        this.owner=owner;this.country=country
        this.items=new Array
    }
    add(name,price,count=1){
        if(count<1) throw new RangeError('count must be positive')
        this.items.push({name,price,count})
    }
    net(){return this.items.map(item=>item.price*item.count).reduce((sum,each)=>sum+each,0)}
    gross()
    {
        const total=this.net()*(1+RATES[this.country])
        return Math.round(total*100)/100
    }



    isLarge(){ return (this.net()>LIMIT) }
}
export async function load(path){
    // One cart to a file.
    const data=JSON.parse(await readFile(path,'utf8'))
    const cart=new Cart(data.owner,
                        data.country)
    for(const row of data.items){cart.add(row.name,row.price,row.count)}
    return cart
}
export function describe(cart){
    return cart.owner+' owes '+cart.gross()
}
""",
    {
        "new Array\n": "new Array\n        this.coupons=new Map\n",
        "        const total=this.net()*(1+RATES[this.country])\n": (
            "        const total=Math.max(this.net()-[...this.coupons.values()].reduce((a,b)=>a+b,"
            ".0),0)*(1+RATES[this.country])+this.shippingFor(this.country,{'express':false})\n"
        ),
        "LIMIT) }\n": (
            "LIMIT) }\n    redeem(code,worth){\n"
            "        if(this.coupons.has(code)){throw new Error('already redeemed')}\n"
            "        this.coupons.set(code,worth)\n    }\n"
        ),
        "    // One cart to a file.\n": "",
    },
    {
        "LIMIT=1E3": "LIMIT=5E3",
        "describe(cart){\n": "describe(cart){\n    console.assert(cart.items.length,'empty')\n",
    },
)

GO = Sample(
    "cart.go",
    ["gofmt", "-w"],
    """\
package cart
import (
  "strings"
  "fmt"
  "errors"
)
const Limit=1E3
var rates=map[string]float64{
  "de":0.19,
  "switzerland":0.081,
}
type Item struct{ Name string; Price float64; Count int }
type Cart struct{
  Owner string // Who pays.
  Country string
  items []Item
}
func (c *Cart) Add(name string,price float64,count int) error{
  if (count<1) { return errors.New("count must be positive") }
  c.items=append(c.items,Item{name,price,count});
  return nil
}
func (c *Cart) Net() (sum float64){
  for _,item:=range c.items { sum+=item.Price*float64(item.Count) }
  return
}



func (c *Cart) Gross() float64{
  // The rate is the buyer's.
  total:=c.Net()*(1+rates[c.Country])
  return total
}
func Describe(c *Cart) string{
  return fmt.Sprintf("%s owes %.2f",strings.ToUpper(c.Owner),c.Gross())
}
""",
    {
        '  "errors"\n': '  "errors"\n  "math"\n',
        "  items []Item\n": "  items []Item\n  redeemedCoupons map[string]float64\n",
        "  // The rate is the buyer's.\n": "",
        "total:=c.Net()*(": "total:=math.Max(c.Net()-c.discount(),0)*(",
        "func (c *Cart) Net(": (
            "func (c *Cart) discount() (off float64){\n"
            "  for _,worth:=range c.redeemedCoupons { off+=worth }\n"
            "  return off\n}\nfunc (c *Cart) Net("
        ),
    },
    {
        "Limit=1E3": "Limit=5E3",
        "*Cart) string{\n": '*Cart) string{\n  if len(c.items)==0 { return "empty" }\n',
    },
)


def edited(text, edits):
    for old, new in edits.items():
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def formatted(sample, folder, *texts):
    paths = [folder / f"{number}-{sample.name}" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    subprocess.run([*sample.formatter, *paths], check=True, capture_output=True, timeout=100)
    return [path.read_text() for path in paths]


def words(text):
    return "".join(re.findall(r"[a-z]", text.lower()))


@pytest.mark.parametrize("formats", ["person", "agent"])
@pytest.mark.parametrize("sample", [PYTHON, JAVASCRIPT, GO], ids=lambda sample: sample.name)
def test_formatting_changes_no_author_and_hides_no_edit(
    project, in_project, tmp_path, sample, formats
):
    if not shutil.which(sample.formatter[0]):
        pytest.skip("scripts/test installs this formatter")
    agent = f"{formats}-{sample.name}"
    copies = reviewed, undone = f"reviewed/{sample.name}", f"undone/{sample.name}"

    def write(text, actor=None):
        project.sh(f"mkdir -p reviewed undone; tee {reviewed} >{undone}", actor, input=text)

    write(sample.text)
    write(by_agent := edited(sample.text, sample.agents_edits), agent)
    write(edited(by_agent, sample.persons_edits))
    project.sh(" ".join([*sample.formatter, *copies]), agent if formats == "agent" else None)

    blamed = [line for line in in_project.blame(reviewed) if words(line.text)]
    (file,) = in_project.review(reviewed)
    assert in_project.review_undo([hunk.id for hunk in file.hunks]).applied
    outcome = in_project.undo(by=agent, paths=undone)
    assert (outcome.applied, outcome.conflicts, outcome.left_alone) == (True, [], [])
    wanted, *results = formatted(
        sample,
        tmp_path,
        edited(sample.text, sample.persons_edits),
        *((project.root / name).read_text() for name in copies),
    )
    assert results == [wanted, wanted]

    shown = words("".join(hunk.patch for hunk in file.hunks))
    written = words("".join(sample.agents_edits.values()))
    for line in blamed:
        if words(line.text) not in words(wanted):
            assert line.actor == agent, line.text
            assert words(line.text) in shown
        elif words(line.text) not in written:
            assert line.actor == "user", line.text
