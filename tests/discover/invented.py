"""Made-up databases in different naming styles, whose true relations are known.

A table is `name rows: column=kind …`. The kinds are in `_KINDS`; `>table` draws from that table's
first column, and may be followed by `?0.3` (share empty), `!0.1` (share of orphans),
`^0.2` (only the first fifth of the table) and `*` (each value once).
"""

import random
import re
import string
import uuid
from datetime import date, timedelta

import polars as pl

STYLES = {
    "web framework": """
        users 400: id=gaps,0.9 email=text age=int,18,80 login_count=int,0,300 invited_by=>users?0.6
        organizations 30: id=serial name=text owner_id=>users seats=int,1,30
        memberships 500: id=serial user_id=>users organization_id=>organizations level=int,1,4
        categories 12: id=serial parent_id=>categories?0.3^0.3 name=text position=serial
        posts 900: id=gaps,0.8 author_id=>users category_id=>categories views=int,0,900
            rating=int,1,5 comments=int,0,40 status_id=int,1,3 last_editor_user_id=>users?0.5
        comments 3000: id=gaps,0.8 post_id=>posts!0.05 user_id=>users?0.1 score=int,0,50
        tags 40: id=serial name=text posts_count=int,0,400
        posts_tags 1200: post_id=>posts tag_id=>tags
    """,
    "warehouse": """
        DimDate 700: DateKey=serial,20000 FullDate=days MonthNumberOfYear=int,1,12
        DimGeography 60: GeographyKey=serial City=text PostalCode=int,1000,9999
        DimCustomer 800: CustomerKey=serial,11000 GeographyKey=>DimGeography TotalChildren=int,0,5
            CustomerAlternateKey=code,8 NumberCarsOwned=int,0,4
        DimProduct 200: ProductKey=serial ListPrice=real SafetyStockLevel=int,4,200
        DimEmployee 50: EmployeeKey=serial ParentEmployeeKey=>DimEmployee?0.02 Vacation=int,0,50
        FactSales 5000: ProductKey=>DimProduct OrderDateKey=>DimDate ShipDateKey=>DimDate
            CustomerKey=>DimCustomer EmployeeKey=>DimEmployee OrderQuantity=int,1,50 Amount=real
    """,
    "German": """
        Länder 20: Kürzel=code,3 Bezeichnung=text
        Kunden 300: Kundennummer=serial,10001 Name=text Land=>Länder PLZ=int,10000,99999
        Artikel 150: ArtNr=serial Bezeichnung=text Bestand=int,0,150 Lieferant=>Lieferanten
        Lieferanten 15: Nr=serial Firma=text
        Mitarbeiter 12: PersNr=serial Name=text Vorgesetzter=>Mitarbeiter?0.1^0.3
        Aufträge 900: AuftragNr=serial KdNr=>Kunden Rechnungskunde=>Kunden?0.7 PersNr=>Mitarbeiter
        Positionen 2500: AuftragNr=>Aufträge ArtNr=>Artikel Menge=int,1,15 Rabatt=int,0,20
    """,
    "Spanish and Portuguese": """
        ciudades 40: id_ciudad=serial nombre=text
        clientes 300: id=serial nombre=text id_ciudad=>ciudades edad=int,18,90
        vendedores 9: cod_vendedor=serial nome=text
        produtos 80: codigo=code,6 preço=real
        pedidos 700: id=serial id_cliente=>clientes id_cliente_envio=>clientes?0.5
            cod_vendedor=>vendedores estado=int,1,5
        itens_pedido 2000: idpedido=>pedidos cod_produto=>produtos quantidade=int,1,9
    """,
    "abbreviated": """
        DEPT 6: DEPTNO=serial DNAME=text
        EMP 60: EMPNO=serial,7000 ENAME=text MGR=>EMP?0.05^0.2 DEPTNO=>DEPT GRADE=int,1,6
        ACCOUNTS 200: ID=serial OPEN_EMP_ID=>EMP CUST_ID=>CUSTOMERS
        CUSTOMERS 90: ID=serial NM=text DEPARTMENT_ID=>DEPT
        PURCHASE_ORDERS 300: ID=serial ACCT_ID=>ACCOUNTS PRIO=int,1,3
        RECEIPTS 500: ID=serial PO_ID=>PURCHASE_ORDERS QTY=int,1,90
    """,
    "GUIDs": """
        shop_accounts_export 200: Id=guid Name=text Parent=>shop_accounts_export?0.7
        shop_people_export 300: Id=guid Company=>shop_accounts_export TraceId=guid
        shop_deals_export 500: Id=guid Buyer=>shop_accounts_export!0.1 Champion=>shop_people_export
        shop_deal_notes_export 100: Id=>shop_deals_export* Text=text
    """,
    "terse": """
        author 80: aid=serial name=text oid=>organization
        organization 10: oid=serial name=text
        conference 14: cid=serial name=text
        category 30: cid=serial name=text
        paper 437: pid=serial title=text year=int,1990,2020 pages=int,1,30
        writes 900: aid=>author pid=>paper
        cite 700: citing=>paper cited=>paper
    """,
    "other scripts": """
        客户 100: 客户编号=serial 名称=text 年龄=int,18,70
        订单 400: 订单编号=serial 客户编号=>客户 收货客户编号=>客户?0.5 数量=int,1,20
        товары 50: код=serial название=text
        продажи 600: номер=serial код_товара=>товары количество=int,1,12
    """,
    "unnamed parents": """
        title 3000: id=serial title=text kind_id=>kind_type episode_nr=int,1,200
        kind_type 7: id=serial kind=text
        name 2000: id=serial name=text
        role_type 12: id=serial role=text
        credits 9000: id=serial human_id=>name work_id=>title role_id=>role_type nr_order=int,1,40
        awards 40: id=serial work_id=>title^0.6 prize_type_id=int,1,4
    """,
    "tables with everyday names": """
        titles 18: title_id=code,6 title=text label_id=>labels
        labels 8: label_id=sparse,700,9999 name=text city=text
        label_info 8: label_id=>labels* text=text
        cost_centers 7: code=code,5 name=text
        records 40: id=serial title_id=>titles cost_center=>cost_centers
        plays 300: id=serial record_id=>records title=text
    """,
    "plurals that change the stem": """
        shelves 13: id=serial name=text
        hôpitaux 7: id=serial nom=text
        pracownicy 9: id=serial imie=text
        顧客マスタ 60: コード=serial 名前=text
        loans 200: id=serial shelf_id=>shelves hopital_id=>hôpitaux id_pracownika=>pracownicy
            顧客コード=>顧客マスタ
    """,
    "number signs": """
        employés 9: N°_employé=serial nom=text
        pays 20: code_pays=code,2 nom=text
        district 77: A1=serial A2=text A3=int,0,70
        orders 300: Order#=serial N°_employé=>employés code_pays=>pays district_id=>district
        lines 900: Order#=>orders #_of_orders=int,1,9
    """,
    "one name for two keys": """
        items 3000: itemid=sparse,1,228000 label=text
        labitems 753: itemid=serial,50800 label=text
        readings 2000: id=serial itemid=>items
        results 2000: id=serial itemid=>labitems
    """,
    "unrelated": """
        sensors 100: id=serial level=int,1,100 floor=int,1,12 battery=int,0,100
        months 12: id=serial name=text days=int,28,31
        recipes 300: id=serial minutes=int,5,100 steps=int,1,12 cuisine_id=int,1,9 stars=int,1,5
        steps 50: id=serial text=text size=int,1,50
        grades 5: code=letters name=text
    """,
}

_KINDS = {
    "serial": lambda rng, rows, start=1: list(range(int(start), int(start) + rows)),
    "gaps": lambda rng, rows, share: sorted(rng.sample(range(1, int(rows / share)), rows)),
    "sparse": lambda rng, rows, low, high: sorted(rng.sample(range(int(low), int(high)), rows)),
    "int": lambda rng, rows, low, high: [rng.randint(int(low), int(high)) for _ in range(rows)],
    "real": lambda rng, rows: [round(rng.uniform(1, 500), 2) for _ in range(rows)],
    "guid": lambda rng, rows: [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(rows)],
    "days": lambda rng, rows: [date(2024, 1, 1) + timedelta(day) for day in range(rows)],
    "letters": lambda rng, rows: list(string.ascii_uppercase[:rows]),
    "text": lambda rng, rows: [code.title() for code in _codes(rng, rows, 11)],
    "code": lambda rng, rows, width: _codes(rng, rows, int(width)),
}


def invent(description, seed=0):
    """The tables as frames, and the ids of the true relations."""
    rng = random.Random(seed)
    layout = {
        name: (int(rows), dict(column.split("=", 1) for column in columns.split()))
        for name, rows, columns in re.findall(r"(\S+) (\d+):((?:\s+\S+=\S+)+)", description)
    }
    made, relations = {}, set()

    def values(table, column):
        rows, kinds = layout[table]
        if (table, column) not in made:
            if kinds[column].startswith(">"):
                parent, options = re.fullmatch(r">([^?!^*]+)(.*)", kinds[column]).groups()
                key = next(iter(layout[parent][1]))
                relations.add(f"{table}({column}) -> {parent}({key})")
                made[table, column] = _references(rng, rows, values(parent, key), options)
            else:
                kind, *numbers = kinds[column].split(",")
                made[table, column] = _KINDS[kind](rng, rows, *map(float, numbers))
        return made[table, column]

    frames = {
        table: pl.DataFrame({column: values(table, column) for column in kinds})
        for table, (_, kinds) in layout.items()
    }
    return frames, relations


def _codes(rng, rows, width):
    codes = {}
    while len(codes) < rows:
        codes["".join(rng.choices(string.ascii_uppercase, k=width))] = None
    return list(codes)


def _references(rng, rows, keys, options):
    share = {sign: float(number) for sign, number in re.findall(r"([?!^])([\d.]+)", options)}
    pool = keys[: max(1, int(len(keys) * share.get("^", 1)))]

    def spoiled(key):
        if rng.random() < share.get("?", 0):
            return None
        if rng.random() < share.get("!", 0):
            return key + max(keys) if isinstance(key, int) else key[::-1]
        return key

    return [*map(spoiled, rng.sample(pool, rows) if "*" in options else rng.choices(pool, k=rows))]
